import sys
import tomllib
from urllib.parse import quote, urlencode

from tests.aggregator.web.conftest import Served

from .ports import free_port
from .waiting import wait_until

POWER = {"mqtt": "zigbee2mqtt/washer plug", "field": "power"}
DOOR = {"mqtt": "zigbee2mqtt/washer door", "field": "contact"}


class RunningHub(Served):
    """A real hub in the folder `home`. `prelude` is Python that runs first, to move a fixed address to loopback."""

    def __init__(self, programs):
        self._programs, self.folder, self.port = programs, programs.folder / "home", free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self, *options, prelude=None, **more):
        arguments = ["run", self.folder, "--web", f"127.0.0.1:{self.port}", *options]
        self.process = self._programs.start(*self.command(arguments, prelude), **more)
        self.process.wait_for_log("the page is at")
        return self

    def command(self, arguments, prelude=None):
        program = [sys.executable, "-c", f"{prelude}\nfrom hb_hub.cli import main; main()"] if prelude else ["hb-hub"]
        return [*program, *arguments]

    def create(self, name="washer", classes=("idle", "running"), sensors=(POWER,), status=200, **more):
        reply = self.ask("/api/hub/tasks", {"name": name, "classes": classes, "sensors": sensors, **more})
        assert reply.status == status, reply.text
        return reply.json

    def change(self, change, task="washer", status=200, **more):
        reply = self.ask(f"/api/hub/tasks/{quote(task)}", {"change": change, **more})
        assert reply.status == status, reply.text
        return reply.json

    def sources(self, query="", **headers):
        return self.ask(f"/api/hub/sources?{urlencode({'q': query})}", **headers).json

    def wait_for_source(self, query):
        return wait_until(lambda: self.sources(query)["sources"], f"{query} among the sources")

    def status(self, task="washer"):
        return self._programs.peek(task, self.folder / "gateway.toml")

    def texts(self):
        return {path.name: path.read_text() for path in self.folder.glob("*.toml")}

    def table(self, name):
        return tomllib.loads(self.texts()[name])

    def teach(self, client, examples, task="washer"):
        """Each example is the washer's power and its class."""
        for power, name in examples:
            assert client.answer({"round": decision_at(client, power, task)["round"], "class": name}, task)["ok"]
        self.wait_until_learnt(task)

    def wait_until_learnt(self, task="washer"):
        def learnt():
            status = self.status(task)
            return all(agent["labels_applied"] == status["labels"] for agent in status["agents"].values())

        wait_until(learnt, "the labels to be learnt")


def decision_at(client, power, task="washer"):
    """The key tells this round from a timed one that opened before the value was sent."""
    key = f"after message {(since := len(client.heard))}"
    client.publish(POWER["mqtt"], {"power": power})
    client.publish(f"hb/{task}/trigger", {"key": key})
    return client.wait_for(f"hb/{task}/decision", lambda decision: decision.get("key") == key, since)
