"""What several commands print. It stands apart, so that `run` does not load the library for tables."""

import json
from collections.abc import Iterable

import click
from msgspec import to_builtins

from hb_runtime.errors import Failure
from hb_runtime.terminal import printable
from protocol.public import Receipt


def print_json(document: object) -> None:
    click.echo(json.dumps(to_builtins(document)))


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    for name, text in facts:
        click.echo(f"  {name:<10}{printable(text)}")


def accepted(receipt: Receipt, as_json: bool) -> Receipt:
    """Raises Failure for a refusal. With `as_json` it prints the receipt first."""
    if as_json:
        print_json(receipt)
    if not receipt.ok:
        raise Failure(printable(receipt.error))
    return receipt
