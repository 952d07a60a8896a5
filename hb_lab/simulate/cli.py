"""`hb-lab simulate`."""

import json
from collections import Counter
from collections.abc import Iterable

import click

from hb_lab.progress import with_progress
from hb_runtime.commands import json_option
from hb_runtime.terminal import count, print_table

from .scenario import simulate


@click.command("simulate", context_settings={"show_default": True})
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="The same seed gives the same run.")
@click.option("--seeds", type=click.IntRange(1), default=1, metavar="N", help="Run this many, from --seed on.")
@click.option("--story", is_flag=True, help="List what befell each program, on stderr.")
@json_option
def command(seed: int, seeds: int, story: bool, as_json: bool) -> None:
    """Check the promises in a simulated world of faults.

    A gateway and its agents live through half an hour of lost, doubled and delayed messages, partitions, crashes, full
    disks, wiped and restored state and jumping clocks. Exits 1 if a promise is broken.

    \b
    Example:
      hb-lab simulate --seed 7 --story
      hb-lab simulate --seeds 200
    """
    tally, failures = Counter[str](), dict[int, str]()
    todo: Iterable[int] = range(seed, seed + seeds)
    for outcome in map(simulate, todo if story or seeds == 1 else with_progress(todo, seeds, "simulating")):
        tally += outcome.tally
        if story:
            click.echo("\n".join([f"seed {outcome.seed}", *outcome.story]), err=True)
        if outcome.failure:
            failures[outcome.seed] = outcome.failure
    counts = dict(sorted(tally.items()))
    if as_json:
        failed = [{"seed": each, "failure": failure} for each, failure in failures.items()]
        click.echo(json.dumps({"ok": not failures, "seed": seed, "seeds": seeds, "failures": failed, "counts": counts}))
    else:
        print_table(["what happened", "times"], [[name, f"{times:,}"] for name, times in counts.items()], right=(1,))
        for each, failure in failures.items():
            click.echo(f"FAILED seed {each}: {failure}. Repeat it with: hb-lab simulate --seed {each} --story")
        which = f"seed {seed}" if seeds == 1 else f"{count(seeds, 'seed')} from {seed} on"
        click.echo(f"\n{len(failures):,} failed of {which}." if failures else f"\nEvery promise held in {which}.")
    raise click.exceptions.Exit(1 if failures else 0)
