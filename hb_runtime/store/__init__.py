"""Storage: an SQLite database with its file, migrations, copies and readers, and the tables that both programs keep."""
