"""What the command lines share: commands loaded on demand, `--version`, and errors on one line."""

import io
import os
import pkgutil
import signal
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from protocol.release import RELEASE

from .errors import BadInput, Failure

Function = TypeVar("Function", bound=Callable[..., Any])


class Program(click.Group):
    """A command line that imports only the command that is run. `commands` maps names to `module:attribute`."""

    def __init__(self, name: str, help: str, commands: Mapping[str, str], default: str | None = None) -> None:
        super().__init__(name, help=help, context_settings={"help_option_names": ["-h", "--help"]})
        self._lazy, self._default = commands, default
        click.version_option(RELEASE, prog_name=name, message="%(prog)s %(version)s")(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._lazy)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(self._lazy[cmd_name]) if cmd_name in self._lazy else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if self._default and (not args or args[0].endswith(".toml")):
            args = [self._default, *args]
        if args[:1] == ["run"]:  # a service that is stopped while it loads has nothing to save
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: sys.exit(0))
        # The models multiply small matrices, for which more threads only cost memory. numpy is not loaded yet.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            raise _on_one_line(error) from error

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            raise _on_one_line(error) from error
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("HB_DEBUG"):
                raise
            if isinstance(error, OSError):
                raise Failure(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error
            raise Failure(f"internal error: {error!r}; set HB_DEBUG=1 for the details, and please report it") from error


def config_argument(default: str) -> Callable[[Function], Function]:
    return click.argument("config", default=default, type=click.Path(path_type=Path))


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def write_new(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError as error:
        raise BadInput(f"{path} exists already and was left as it is; name another file") from error
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; name a file in a folder that can be written") from error


def _on_one_line(error: click.UsageError) -> BadInput:
    hint = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
    return BadInput(" ".join(error.format_message().split()) + hint)
