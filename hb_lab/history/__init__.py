"""Recorded histories and their truth, as read from files."""
