"""What sensors and files say, read as values: payloads, numbers, units, times and tables."""
