"""`check`: whether the gateway could do its job, and the fix where it could not."""

import importlib.util
import shutil
import socket
import tempfile
from collections.abc import Callable

import click

from aggregator import presets, queries
from aggregator.client.broker import linked
from aggregator.config import Config
from aggregator.outlets.notify import service_of
from aggregator.outlets.plc import check_registers
from aggregator.queries.stored import latest_round, named
from aggregator.running.class_names import NOTE, check_labelled, check_plc_codes
from aggregator.store import path_of
from aggregator.web.server import LIBRARIES
from hb_runtime.commands import json_option
from hb_runtime.errors import Failure, how_to_install
from hb_runtime.store import state_files

from . import with_config
from .home_assistant import check_home_assistant
from .output import print_json
from .rights import check_rights

ROOM = 20e6  # bytes that the disk must have free


@click.command("check", epilog="Example: hb-aggregator check gateway.toml")
@with_config
@json_option
def command(config: Config, as_json: bool) -> None:
    """Test that the gateway could run, and name each fix.

    It tries the config, the state folder, the broker, the login, the rights on the topics, and Home Assistant.
    Exits 1 on a failure.
    """
    config.try_user_code()
    checks = [{"check": "config", "ok": True, "detail": f"{config.path}, with {', '.join(config.tasks)}"}]

    def attempt(name: str, check: Callable[[], str]) -> bool:
        try:
            checks.append({"check": name, "ok": True, "detail": check()})
        except Failure as failure:
            checks.append({"check": name, "ok": False, "detail": failure.message})
        return bool(checks[-1]["ok"])

    chosen = (presets.describe(task.preset, task.classes) for task in config.tasks.values() if task.preset)
    checks += [{"check": "preset", "ok": True, "detail": detail} for detail in dict.fromkeys(chosen)]
    attempt("state", lambda: _state(config))
    attempt("web", lambda: _web(config))
    if config.plcs:
        attempt("plc", lambda: check_registers(config))
    if config.notify is not None:
        attempt("notify", lambda: f"the URL is one for {service_of(config).service_name}; nothing was sent")
    if attempt("broker", lambda: _broker(config)):
        attempt("rights", lambda: check_rights(config))
    if server := config.home_assistant_server:
        attempt("home-assistant", lambda: check_home_assistant(config, server))
    ok = all(each["ok"] for each in checks)
    if as_json:
        print_json({"ok": ok, "checks": checks})
    else:
        width = max(len(str(each["check"])) for each in checks) + 2
        for each in checks:
            click.echo(f"{'ok' if each['ok'] else 'FAILED':<8}{each['check']:<{width}}{each['detail']}")
    raise click.exceptions.Exit(0 if ok else 1)


def _state(config: Config) -> str:
    tasks = path_of(config.state_dir, "any").parent.absolute()
    nearest = next(folder for folder in (tasks, *tasks.parents) if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise Failure(f"{nearest} cannot be written ({error.strerror}); mend its owner, or set state_dir") from error
    if shutil.disk_usage(nearest).free < ROOM:
        raise Failure(f"the disk of {nearest} is full; free some space, or set state_dir")
    for task in config.tasks:
        with queries.reading(config, task) as db:
            labelled = [name for (name,) in db.execute("SELECT truth FROM standing_labels")]
            if not check_labelled(config, task, labelled, named(config, task, NOTE)):  # else the names are to change
                check_plc_codes(config, task, latest_round(db))
    return f"{config.state_dir} can be written"


def _web(config: Config) -> str:
    if config.web is None:
        return "turned off"
    if not all(map(importlib.util.find_spec, LIBRARIES)):
        return f"no page without the extra web; {how_to_install('web')}"
    if not any(state_files.in_use(path_of(config.state_dir, task)) for task in config.tasks):
        try:
            family = socket.AF_INET6 if ":" in config.web.host else socket.AF_INET
            socket.create_server((config.web.host, config.web.port), family=family).close()
        except OSError as error:
            raise Failure(f"cannot listen on {config.web}: {error.strerror}; set web to another address") from error
    return f"the page is at http://{config.web}"


def _broker(config: Config) -> str:
    who = f"as {config.broker.username}" if config.broker.username else "anonymously"
    with linked(config):
        return f"logged in to {config.broker} {who}"
