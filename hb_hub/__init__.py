"""The hub: the gateway, the local agents and the page in one process, set up from the page."""
