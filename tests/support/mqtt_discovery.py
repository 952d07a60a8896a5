"""The part of the stand-in for Home Assistant that makes entities of MQTT discovery messages."""

import json
import re

from jinja2.sandbox import SandboxedEnvironment

from .client import Client


def render(template, **variables):
    jinja = SandboxedEnvironment()
    jinja.filters["to_json"] = json.dumps
    return jinja.from_string(template).render(variables).strip()


class MqttEntities(Client):
    """Works an entity out, when it is asked for, from all that the broker has sent."""

    def get(self, entity):
        """Its `state` and `attributes`, or None if there is no such entity."""
        if not (config := self._config(entity)):
            return None
        if self.all(config["availability_topic"])[-1:] != ["online"]:
            return {"state": "unavailable", "attributes": {}}
        state = self._latest(config, "state_topic", "value_template")
        attributes = json.loads(self._latest(config, "json_attributes_topic", "json_attributes_template") or "{}")
        attributes |= {
            key: config[key] for key in ("device_class", "state_class", "unit_of_measurement") if key in config
        }
        if entity.startswith("event.") and state:
            state, attributes = str(len(self.all(config["state_topic"]))), json.loads(state)  # really it is a time
            assert attributes["event_type"] in config["event_types"]
        return {"state": {"ON": "on", "OFF": "off", "None": "unknown", "": "unknown"}.get(state, state)} | {
            "attributes": attributes
        }

    def call(self, service, entity, value=None):
        config = self._config(entity)
        if service == "set_value":
            assert config["min"] <= value <= config["max"]
            self.publish(config["command_topic"], render(config["command_template"], value=value))
        else:
            self.publish(config["command_topic"], config[f"payload_{service.removeprefix('turn_')}"])

    def _config(self, entity):
        for topic, payload in dict(self.heard).items():
            if payload and (found := re.fullmatch(r"homeassistant/(\w+)/.*/config", topic)):
                config = json.loads(payload)
                name = re.sub(r"\W+", "_", f"{config['device']['name']} {config['name']}".lower())
                if entity == f"{found[1]}.{name}":
                    return config
        return None

    def _latest(self, config, topic, template):
        if (payload := dict(self.heard).get(config.get(topic))) is None:
            return ""
        return render(
            config.get(template, "{{ value }}"), value=payload.decode(), value_json=self.all(config[topic])[-1]
        )
