"""`hb-lab demo`: the paper's breast-cancer data through real processes."""

import logging
import random
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from hb_runtime.mqtt.local_broker import local_broker
from hb_runtime.processes import exit_on_signals
from hb_runtime.service import start_logging
from hb_runtime.terminal import percent

from . import live_demo
from .replay import make_plan, play
from .replay.devices import Device
from .replay.plan import Plan
from .replay.summary import print_summary

BUDGET = "5%"
MILESTONES = (10, 25, 50, 100, 200, 400)  # rounds after which the error so far is shown
BAR = 80  # characters for an error of 100 %


@click.command("demo", epilog="Example: hb-lab demo")
@click.option("--live", is_flag=True, help="Keep a simulated room running, for you to teach on its page.")
def command(live: bool) -> None:
    """Watch three agents and a gateway learn."""
    start_logging(logging.WARNING)
    exit_on_signals()
    if live:
        live_demo.run()
        return
    with TemporaryDirectory(prefix="hb-demo-") as folder, local_broker() as (broker, name):
        plan = _plan(Path(folder))
        score = plan.new_score()
        click.echo(f"Started {name} at {broker}. Starting a gateway and three agents.")
        click.echo("Is a tumour benign or malignant? Each agent sees 10 of its 30 measurements, and only votes.")
        click.echo("Data: Wolberg, Street and Mangasarian's Breast Cancer Wisconsin (Diagnostic), shuffled.\n")
        with closing(play(plan, broker=broker)) as rounds:
            for played in rounds:
                if not played.row:
                    click.echo("  round  labels  error so far")
                score.add(played)
                if (done := played.row + 1) in (*MILESTONES, plan.rounds):
                    error = score.error or 0.0
                    click.echo(f"{done:7}{score.labels:8}{percent(error):>8}  {'#' * round(BAR * error)}")
    click.echo()
    print_summary(score.result())


def _plan(folder: Path) -> Plan:
    header, *rows = files("hb_lab").joinpath("data/wdbc.csv").read_text("utf-8").splitlines()
    random.Random(0).shuffle(rows)  # as published, they are partly sorted by class
    path, columns = folder / "wdbc.csv", header.split(",")
    path.write_text("\n".join([header, *rows, ""]), "utf-8")
    devices = {name: Device(columns[10 * at : 10 * at + 10]) for at, name in enumerate(("mean", "spread", "worst"))}
    return make_plan(path, devices=devices, budget=BUDGET)
