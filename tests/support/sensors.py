from edge_agent.features.readings import Readings
from edge_agent.inputs import Inputs, parse_sensor
from hb_runtime.loop import Loop


def open_sensors(tables, folder, env, past=None):
    """Start the sensors of one agent, without the agent. Returns their readings, and the loop of their inputs."""
    inputs = Inputs(folder, env)
    readings = Readings([inputs.add(name, parse_sensor(table, folder)) for name, table in tables.items()])
    if past:
        readings.load(past, env.now(), env.wall())
    return readings, Loop(inputs.start(), env.now, strict=True)
