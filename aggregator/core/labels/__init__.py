"""A label from the answer that gives it to the agents that learn it."""
