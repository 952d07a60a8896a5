"""Home Assistant's WebSocket API. Only `server` is light; import the rest when a config calls for it."""
