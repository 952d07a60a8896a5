"""Storage: a SQLite database, its migrations, its file and copies, and the tables that both programs keep."""
