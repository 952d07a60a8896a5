"""MQTT: where the broker is, and a connection to it that mends itself."""
