import random
from datetime import UTC, datetime

START, MINUTE = datetime(2026, 3, 2, tzinfo=UTC).timestamp(), 60
POWER, DOOR, TRUTH = "sensor.washer_power", "binary_sensor.washer_door", "input_boolean.washing"
RUNS = [(START + at * MINUTE, START + (at + 30) * MINUTE) for at in (20, 100, 180, 260)]
END = START + 320 * MINUTE


def stamp(at):
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def is_running(at):
    return any(start <= at < end for start, end in RUNS)


def washer():
    """A made-up washer's states by entity, as a recorder keeps them: only the changes."""
    draw, times = random.Random(0), range(int(START), int(END) + 1, 2 * MINUTE)
    return {
        POWER: [(at, f"{draw.uniform(400, 1900) if is_running(at) else draw.uniform(0, 3):.1f}") for at in times],
        DOOR: [(START + at * MINUTE, ("off", "on")[n % 2]) for n, at in enumerate((0, 7, 9, 150, 152))],
        TRUTH: [(START, "off"), *(change for start, end in RUNS for change in ((start, "on"), (end, "off")))],
    }


def write_history(path, states):
    """As Home Assistant's history panel downloads it."""
    rows = [f"{entity},{state},{stamp(at)}" for entity, timed in states.items() for at, state in timed]
    path.write_text("\n".join(["entity_id,state,last_changed", *rows, ""]))
    return path


def write_spans(path, spans):
    path.write_text("from,to,class\n" + "".join(f"{stamp(a)},{stamp(b)},{name}\n" for a, b, name in spans))
    return path
