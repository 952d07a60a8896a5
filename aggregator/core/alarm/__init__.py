"""A machine's alarm, which stands until it is dealt with."""
