"""A task at work: its core joined to its store."""
