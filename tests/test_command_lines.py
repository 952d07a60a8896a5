import pytest
from click.testing import CliRunner

import aggregator.cli
import edge_agent.cli
import hb_hub.cli
import hb_lab.cli

PROGRAMS = {each.main.name: each.main for each in (aggregator.cli, edge_agent.cli, hb_hub.cli, hb_lab.cli)}


@pytest.mark.parametrize("name", PROGRAMS)
def test_version_help_and_a_wrong_flag(name):
    program, runner = PROGRAMS[name], CliRunner()
    assert runner.invoke(program, ["--version"]).stdout.startswith(f"{name} 0.")
    for command in program.list_commands(None):
        assert f" {name} {command}" in runner.invoke(program, [command, "--help"]).stdout.partition("Example")[2]
        wrong = runner.invoke(program, [command, "--no-such-flag"])
        assert (wrong.exit_code, len(wrong.stderr.splitlines())) == (2, 1)
