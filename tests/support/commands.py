from contextlib import chdir

from click.testing import CliRunner

from aggregator.cli import main


def command(*arguments, folder=".", code=0, input=None):
    """Run a command of `hb-aggregator` in this process, which is quicker than starting one. Returns what it printed."""
    with chdir(folder):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input)
    assert result.exit_code == code and "internal error" not in result.output, result.output
    return result.stdout if "--json" in arguments else result.output
