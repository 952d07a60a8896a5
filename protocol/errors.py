"""What can go wrong between programs."""


class BadMessage(ValueError):
    """A message that cannot be used, through its sender's fault. It is dropped, and counted under `reason`."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(detail[:300] or reason)
        self.reason = reason


class OtherVersion(BadMessage):
    """A message in another version of the wire format."""


class Displaced(Exception):
    """Another program was here first under the same name, so this one must stop."""
