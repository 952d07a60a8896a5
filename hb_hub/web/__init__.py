"""The pages and routes that the hub adds to the gateway's."""
