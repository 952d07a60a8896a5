"""From the timed values that inputs report to the features of a round. Nothing here reads a device or a clock."""
