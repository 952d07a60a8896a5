"""CSV files: reading them as people save them, and writing them safely for spreadsheets."""
