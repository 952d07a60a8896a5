"""A round from its opening to its published decision, and perhaps a question."""
