"""How often an explanation names a planted cause, and how often a sensor of noise. docs/accuracy.md has the results."""

import random
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from statistics import fmean

from aggregator import queries
from aggregator.client import explaining
from aggregator.config import Config
from aggregator.running.task_runner import SHOW_AFTER
from hb_lab.site import Site
from protocol import codec
from protocol.messages import Explain, Explanation

SEEDS, PARTS = 5, 8
CASES = [(4, 4.0, 10), (4, 4.0, 60), (4, 2.0, 60), (19, 4.0, 60)]  # sensors of noise, deviations, labels


class Press(Site):
    """One agent. Wear raises its sensor s0, and the others are noise."""

    _show_after = SHOW_AFTER

    def start(self, noise: int, rise: float, seed: int) -> None:
        self.sensors, self.rise, self.draw = [f"s{at}" for at in range(noise + 1)], rise, random.Random(seed)
        self.gateway('[task.press]\nclasses = ["fine", "worn"]\nbudget = "none"')
        self.agent('[agent.a]\ntask = "press"\n' + "".join(f'sensor.{s} = {{ mqtt = "{s}" }}\n' for s in self.sensors))
        self.heard: list[bytes] = []
        self.world.listen("hb/press/from/a", self.heard.append)

    def part(self, truth: str) -> None:
        for name in self.sensors:
            self.publish(name, self.draw.gauss(self.rise * (name == "s0" and truth == "worn"), 1))
        self.publish("hb/press/trigger")
        self.run(0.1)

    def ask(self, _config: Config, _task: str, requests: Mapping[str, Explain]) -> dict[str, Explanation]:
        self.heard.clear()
        self.publish("hb/press/to/a", codec.encode(requests["a"]))
        self.run(0.1)
        return {"a": next(each for each in map(codec.from_agent, self.heard) if isinstance(each, Explanation))}


def measure(noise: int, rise: float, labels: int) -> str:
    named, overall, seconds = [], [], []
    for seed in range(SEEDS):
        with tempfile.TemporaryDirectory() as folder, closing(Press(folder)) as press:
            press.start(noise, rise, seed)
            for at in range(3 * labels):
                press.part(truth := press.draw.choice(["fine", "worn"]))
                if at % 3 == 0:
                    press.publish("hb/press/answer", truth)
            for truth in ["fine", "worn"] * (PARTS // 2):
                press.part(truth)
                with queries.reading(press.config, "press") as db:
                    [round] = queries.rounds(db, "ORDER BY number DESC LIMIT 1")
                if round.decision == truth:
                    began = time.process_time()
                    named.append(list(explaining.why(press.config, "press", round, press.ask).agents["a"].named))
                    seconds.append(time.process_time() - began)
            overall.append(explaining.what_matters(press.config, "press", press.ask)["a"].sensors.get("s0", 0))
    first, stray = fmean(each[:1] == ["s0"] for each in named), fmean(bool(set(each) - {"s0"}) for each in named)
    figures = f"{len(named)} | {first:.0%} | {stray:.0%} | {fmean(overall):.0%} | {1000 * fmean(seconds):.0f} ms"
    return f"| {noise} | {rise:g} | {labels} | {figures.replace('%', ' %')} |"


if __name__ == "__main__":
    for case in CASES:
        print(measure(*case), flush=True)
