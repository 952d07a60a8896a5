"""`hb-lab paper`."""

import json
from importlib.util import find_spec
from pathlib import Path

import click

from hb_lab.settings import set_option, task_settings
from hb_runtime.commands import json_option
from hb_runtime.errors import Failure, how_to_install

from . import data, online, table

PARTS = (*online.SETUPS, "offline", "figures")


@click.command("paper", context_settings={"show_default": True})
@click.option("--runs", type=click.IntRange(1, 10_000), default=50, help="Runs of each row.")
@click.option("--draws", type=click.IntRange(100, 10**7), default=10_000, help="Rounds in a run.")
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Run this part only. Repeatable.")
@set_option
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), default="figures", help="The folder for the figures."
)
@json_option
def command(
    runs: int, draws: int, only: tuple[str, ...], assignments: tuple[str, ...], out: Path, as_json: bool
) -> None:
    """Run the paper's experiment again, and print Table 1.

    Three agents each see ten random columns of the breast-cancer data. It also draws Figure 3 and the regret curves.
    A --set applies to every online row. It uses every core; all 50 runs take about 40 minutes of CPU time.

    \b
    Examples:
      hb-lab paper --runs 2
      hb-lab paper --only theorem --set fuser=my_fuser:Leader
    """
    if not (find_spec("sklearn") and find_spec("matplotlib")):
        raise Failure(f"hb-lab paper needs scikit-learn and matplotlib; {how_to_install('paper')}")
    from . import experiment

    seed = task_settings(data.CLASSES, assignments).seed
    plan = experiment.Plan(range(seed, seed + runs), draws, only or PARTS, assignments)
    if "figures" in plan.parts:
        out.mkdir(parents=True, exist_ok=True)
    report = experiment.conduct(plan)
    for line in [json.dumps(report)] if as_json else table.lines(report):
        click.echo(line)
    if "figures" in plan.parts:
        from . import figures

        click.echo("Drew " + " and ".join(map(str, figures.draw(report, out))), err=as_json)
