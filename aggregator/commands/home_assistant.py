"""Trying the gateway's `[home_assistant]` table, and the phones and entities that it names."""

from aggregator.config import Config
from aggregator.outlets.phones import TAP
from hb_runtime.config_file import suggest
from hb_runtime.errors import Failure
from hb_runtime.home_assistant.server import Server, Unavailable


def check_home_assistant(config: Config, server: Server) -> str:
    """It notifies nobody. Raises Failure."""
    from hb_runtime.home_assistant.client import Client

    try:
        with Client(server) as client:
            entities, apps = [each["entity_id"] for each in client.call("get_states")], client.phones()
            services = client.call("get_services").get("notify", ())
            if any(task.teaching.phones for task in config.tasks.values()):
                client.call("subscribe_events", event_type=TAP)
    except Unavailable as error:
        raise Failure(str(error)) from None
    phones = {f"task.{name}.teaching": task.teaching.phones for name, task in config.tasks.items()}
    for table, listed in (phones | {"review": config.review.phones if config.review else ()}).items():
        for phone in listed:
            if phone not in services:
                way_out = suggest(phone, apps) if apps else "log in to it with the companion app"
                raise Failure(f'{table}.phones: Home Assistant has no "{phone}"; {way_out}')
    for name, task in config.tasks.items():
        if (teacher := task.teaching.answers_from) and teacher.entity and teacher.entity not in entities:
            way_out = f"{suggest(teacher.entity, entities):.200}"
            raise Failure(f'task.{name}.teaching.answers_from: Home Assistant has no "{teacher.entity}"; {way_out}')
    return f"logged in to Home Assistant at {server}; its phones are: {', '.join(apps) or 'none'}"
