"""Finding rounds by their key."""

import sqlite3

from aggregator.core.records import Round

from .stored import rounds


def has_keys(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM rounds WHERE key IS NOT NULL LIMIT 1").fetchone())


def search(db: sqlite3.Connection, text: str, most: int) -> list[Round]:
    """The rounds with this key, or else those whose key holds the text in any case of A to Z. The newest first."""
    latest = "ORDER BY number DESC LIMIT ?"
    holding = "SELECT number FROM rounds INDEXED BY rounds_key WHERE key IS NOT NULL AND instr(lower(key), lower(?))"
    exact = list(rounds(db, f"WHERE key = ? {latest}", text, most))
    return exact or list(rounds(db, f"WHERE number IN ({holding}) {latest}", text, most))
