"""Who takes part in a task: which gateway runs it, and which agents have joined."""
