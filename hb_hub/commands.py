"""`run`, `backup` and `add-on`. The hub's libraries are imported only once they are known to be installed."""

import importlib.util
import os
import secrets
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from aggregator.config import is_loopback
from aggregator.web.server import LIBRARIES
from hb_runtime.backups import to_option
from hb_runtime.config_file import in_file
from hb_runtime.errors import BadInput, Failure, how_to_install
from hb_runtime.home_assistant.server import EXAMPLE_URL
from hb_runtime.mqtt.broker import locate

from . import backups, edits, supervisor
from .config_files import Draft

PASSWORD, TOKEN = "HB_BROKER_PASSWORD", "HB_HOME_ASSISTANT_TOKEN"  # variables of the environment

folder_argument = click.argument("folder", type=click.Path(path_type=Path, file_okay=False))


@click.command(epilog="Example: hb-hub run home --broker mqtt://localhost")
@folder_argument
@click.option("--broker", metavar="URL", help="Default: the folder's, or else one of its own, on 127.0.0.1:1883.")
@click.option("--username", metavar="NAME", help=f"The broker's login. It asks for the password, or takes ${PASSWORD}.")
@click.option("--home-assistant", metavar="URL", help=f"Such as {EXAMPLE_URL}. It asks for a token, or takes ${TOKEN}.")
@click.option("--web", metavar="ADDRESS", help="Where the page is served. Default: 127.0.0.1:8080.")
def run(folder: Path, broker: str | None, username: str | None, home_assistant: str | None, web: str | None) -> None:
    """Run the tasks in FOLDER until stopped. The folder may be new, and it remembers the options."""
    _need_libraries()
    from . import start

    folder.mkdir(parents=True, exist_ok=True)
    settings: dict[str, Any] = {}
    if broker:
        with in_file("--broker"):
            locate(broker)
        settings["broker"] = broker
    if username:
        file = _keep_secret(folder / "broker-password", PASSWORD, f"The broker's password for {username}")
        settings["login"] = {"username": username, "password_file": file}
    if home_assistant:
        prompt = "A long-lived access token, from Security in your Home Assistant profile"
        file = _keep_secret(folder / "home-assistant-token", TOKEN, prompt)
        settings["home_assistant"] = {"url": home_assistant, "token_file": file}

    def edit(draft: Draft) -> None:
        edits.set_connections(draft, settings)
        if web:
            draft.gateway["web"] = web
            if _is_public(web) and not {"web_token_file", "web_token_env"} & set(draft.gateway):
                draft.gateway["web_token_file"] = _web_token(folder / "web-token")

    start.run(folder, edit)


@click.command(epilog="Example: hb-hub backup home --to /mnt/usb/monday")
@folder_argument
@to_option
def backup(folder: Path, to: Path | None) -> None:
    """Copy the config and all that was learnt in FOLDER, also while the hub runs."""
    click.echo(f"Wrote {backups.back_up(folder, to)}")


@click.command(epilog="Example: hb-hub add-on /config")
@folder_argument
@click.option("--options", default="/data/options.json", type=click.Path(path_type=Path), show_default=True)
def add_on(folder: Path, options: Path) -> None:
    """Run as a Home Assistant add-on, which gets its broker and its token from the Supervisor."""
    _need_libraries()
    from . import start
    from .web import ingress

    connections = supervisor.connections(options)
    backups.use_snapshot(folder)
    start.run(folder, partial(edits.set_connections, settings=connections), ingress.WEB, ingress.Ingress)


def _need_libraries() -> None:
    if not all(map(importlib.util.find_spec, LIBRARIES)):
        raise Failure(f"the hub needs the extra hub; {how_to_install('hub')}")


def _keep_secret(path: Path, variable: str, prompt: str) -> str:
    """Returns the name of the file that holds it. A secret is never an option, as `ps` would show it."""
    secret = os.environ.get(variable)
    if not secret and sys.stdin.isatty():
        hint, default = (" (Enter keeps the last)", "") if path.exists() else ("", None)
        secret = click.prompt(prompt + hint, default, hide_input=True, show_default=False)
    elif not (secret or path.exists()):
        raise BadInput(f"{variable} is not set, and there is no terminal to ask on; set it for the first start")
    if secret:
        _write_private(path, secret)
    return path.name


def _is_public(address: str) -> bool:
    with suppress(ValueError):  # the config's check says what is wrong with it
        parts = urlsplit(f"//{address}")
        return bool(parts.port and parts.hostname and not is_loopback(parts.hostname))
    return False


def _web_token(path: Path) -> str:
    if not path.exists():
        _write_private(path, secrets.token_urlsafe(15))
    click.echo(f"Other machines can reach the page, so it asks for the token in {path}", err=True)
    return path.name


def _write_private(path: Path, secret: str) -> None:
    path.touch(0o600)
    path.write_text(f"{secret}\n", "utf-8")
