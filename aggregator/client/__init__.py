"""What the commands and the page ask of a running gateway and its agents, over the broker."""
