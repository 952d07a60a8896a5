"""A saved file's bytes as text."""

from math import inf


def decode(data: bytes) -> tuple[str, str]:
    """The text and its encoding: what a BOM says, or else UTF-8 if it is valid, or Windows-1252. Raises ValueError."""
    from charset_normalizer import from_bytes

    # A sample of one byte leaves nothing to guess from, so the first encoding that fits all the bytes is taken.
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=1, threshold=inf).best()
    if match is None:
        raise ValueError("not a text file; save it as UTF-8")
    return str(match), match.encoding
