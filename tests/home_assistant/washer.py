from tests.support.waiting import wait_until

GATEWAY = """
    [task.washer]
    classes = ["idle", "running", "finished"]
    deadline = "30s"
    budget = "all"
"""
AGENT = """
    [agent.laundry]
    task = "washer"
    sensor.power = { mqtt = "plug" }
    rule.on = { when = "power > 10", then = "running", always = true }
    rule.off = { when = "power <= 10", then = "finished", always = true }
"""


class Washer:
    """A live task whose rules settle its class, and its entities."""

    def __init__(self, programs, broker, client, entities):
        self.programs, self._broker, self._client, self.entities = programs, broker, client, entities
        programs.agent(broker, AGENT)
        self.start()

    def start(self):
        self.gateway = self.programs.gateway(self._broker, GATEWAY, "web = false\nhome_assistant = true")
        self.programs.wait_until_online("laundry", task="washer")
        self.shows("button.washer_it_is_finished", None)

    def become(self, class_):
        """Returns the decision."""
        self._client.publish("plug", "2000" if class_ == "running" else "0")
        return self._client.trigger("washer")

    def shows(self, entity, state=None, **attributes):
        return shows(self.entities, entity, state, **attributes)


def shows(entities, entity, state=None, **attributes):
    """Waits until the entity has that state, or else any but unavailable, and those attributes. Returns it."""

    def found():
        shown = entities.get(entity)
        fits = shown and (shown["state"] == state if state else shown["state"] != "unavailable")
        return fits and attributes.items() <= shown["attributes"].items() and shown

    return wait_until(found, f"{entity} to show {state} {attributes}")
