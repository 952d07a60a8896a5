import json

from tests.support.ports import free_port
from tests.support.waiting import wait_until


def config(programs, url, sensors):
    programs.write("temp", "21500\n")
    table = '[agent.desk]\ntask = "office"\nsensor.temp = { file = "temp", scale = 0.001 }'
    return programs.write("agent.toml", f'broker = "{url}"', table, sensors)


def retain(client, topic, value):
    client.publish(topic, value, retain=True)
    wait_until(lambda: client.all(topic))


def test_it_shows_every_value_and_leaves_no_trace(programs, broker, client):
    retain(client, "room/desk a", {"co2": 612})
    path = config(programs, broker.url, 'sensor.co2 = { mqtt = "room/+", field = "co2", window = "1m" }')
    report = json.loads(programs.run("edge-agent", "check", path, "--json", "--wait", "1m").stdout)
    co2, temp = report["agents"]["desk"]["co2"], report["agents"]["desk"]["temp"]
    assert (report["ok"], co2["value"], co2["retained"], co2["features"]["max"]) == (True, 612, True, 612)
    assert temp["value"] == 21.5
    assert 0 <= temp["age"] < 60
    assert [topic for topic, _ in client.heard] == ["room/desk a"]
    assert not (programs.folder / "state").exists()


def test_it_says_why_a_sensor_has_no_value(programs, broker, client):
    retain(client, "desk", {"id": 58, "air": {"CO2": 612}, "hum": None})
    sensors = """
        sensor.co2 = { mqtt = "desk", field = "co2" }
        sensor.hum = { mqtt = "desk", field = "hum" }
        sensor.other = { mqtt = "desk", field = "hum", match = { id = 57 } }
        sensor.lux = { mqtt = "loft" }
        sensor.far = { mqtt = "node", max_age = "30s", when_silent = 16 }
    """
    done = programs.run("edge-agent", "check", config(programs, broker.url, sensors), "--wait", "3s", code=1)
    lines = {line.split()[0]: " ".join(line.split()[1:]) for line in done.stdout.splitlines()}
    assert lines["temp"].startswith("21.5 ")
    assert lines["co2"] == 'no value there is no field "co2"; the fields are id, air.CO2, hum'
    assert lines["hum"] == "no value reported as missing"
    assert lines["other"] == "no value no message fits match; in the last one id = 58"
    assert lines["lux"] == "no value no message on loft"
    assert lines["far"].startswith("16 silent so far")


def test_without_a_broker_it_says_so_and_reads_the_rest(programs):
    path = config(programs, f"mqtt://127.0.0.1:{free_port()}", 'sensor.co2 = { mqtt = "desk" }')
    done = programs.run("edge-agent", "check", path, "--wait", "1m", code=1)
    assert "no link to the broker" in done.stdout
    assert "21.5" in done.stdout
