import json
import subprocess
import sys
import textwrap
from pathlib import Path

from .waiting import wait_until

BIN = Path(sys.executable).parent

OFFICE = """
    [task.office]
    classes = ["empty", "occupied"]
    deadline = "30s"
    budget = "all"
"""
DESK = """
    [agent.desk]
    task = "office"
    sensor.co2 = { mqtt = "room/desk", field = "co2" }
"""


class Running(subprocess.Popen):
    log_path: Path

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log or self.poll() is not None, f"{text!r} in the log")
        assert text in self.log, self.log

    def stop(self):
        self.terminate()
        return self.wait(30)


class Programs:
    def __init__(self, folder):
        self.folder = folder
        self._started = []

    def write(self, name, *parts):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(map(textwrap.dedent, parts)))
        return path

    def run(self, program, *arguments, code=0, **options):
        """Run a command to its end."""
        command = [BIN / program, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=180, **options)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
        return done

    def start(self, program, *arguments, **options):
        path = self.folder / f"{program}-{len(self._started)}.log"
        with path.open("wb") as log:
            running = Running([BIN / program, *map(str, arguments)], cwd=self.folder, stdout=log, stderr=log, **options)
        running.log_path = path
        self._started.append(running)
        return running

    def gateway(self, broker, config=OFFICE, top="web = false", name="gateway.toml"):
        return self.start("hb-aggregator", "run", self.write(name, f'broker = "{broker.url}"', top, config))

    def agent(self, broker, config=DESK, top="", name="agent.toml"):
        return self.start("edge-agent", "run", self.write(name, f'broker = "{broker.url}"', top, config))

    def status(self, task="office", config="gateway.toml"):
        return json.loads(self.run("hb-aggregator", "status", config, "--json").stdout)["tasks"][task]

    def wait_until_online(self, *agents, task="office", config="gateway.toml"):
        """Until the task is served, with these agents in it."""

        def online():
            status = self.peek(task, config)
            return status["serving"] and all(status["agents"].get(name, {}).get("online") for name in agents)

        wait_until(online, f"{agents} to be online")

    def peek(self, task="office", config="gateway.toml"):
        """As `status`, without the cost of a process."""
        from aggregator.config import load
        from tests.support.status import status_of

        return status_of(load(self.folder / config), task)

    def close(self):
        for running in self._started:
            running.kill()
            running.wait()
        for running in self._started:
            print(f"--- {running.log_path.name}\n{running.log}")  # pytest shows it if the test fails
        assert not [each for each in self._started if "Traceback" in each.log or "internal error" in each.log]
