"""Recorded history, with a row for each sensor and time, run through real configs on virtual time."""
