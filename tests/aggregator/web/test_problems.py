"""A dead sensor, agent or broker: on a phone's screen, in `status`, and in the metrics as Prometheus reads them."""

import json
import subprocess
from contextlib import closing
from datetime import datetime
from pathlib import Path

from playwright.sync_api import expect

from tests.support.client import Client
from tests.support.commands import command
from tests.support.machines import Plc
from tests.support.programs import DESK, OFFICE
from tests.support.waiting import wait_until

ALERTS = Path(__file__).parents[3] / "deploy" / "prometheus" / "alerts.yaml"
ODD = 'lux "<b>ü</b>" \\'
SENSORS = f"{DESK}    sensor.'{ODD}' = {{ mqtt = 'room/lux', max_age = '2s' }}"


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


def metrics(served):
    text = served.ask("/metrics").text
    promtool("check", "metrics", text=text)
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))


def alerts(samples, expected, folder):
    """The shipped rules raise these alerts, and no others, if the samples stay as they are for ten minutes."""
    series = [{"series": name, "values": f"{value}x10"} for name, value in samples.items()]
    found = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected]
    check = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "10m", "exp_samples": found}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (folder / "alerts-test.yaml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    promtool("test", "rules", folder / "alerts-test.yaml")


def test_a_dead_sensor_then_agent_then_broker_shows_everywhere(page, serve, mosquitto, programs, tmp_path):
    served = serve(mosquitto.start())
    with closing(Client(mosquitto)) as client:
        client.publish("room/desk", {"co2": 900}, retain=True)
        agent = programs.agent(mosquitto, SENSORS)
        programs.wait_until_online("desk")

        def well():
            client.publish("room/lux", "300")
            return programs.peek()["agents"]["desk"]["sensors"] and not programs.peek()["problems"]

        wait_until(well, "both sensors to be ok")
        page.goto(served.url)
        expect(page.locator("#problems")).to_contain_text(f"Sensor {ODD} of desk is silent")
        expect(page.locator("#problems")).to_be_in_viewport(ratio=1)
        assert list((decision := client.trigger())["votes"]) == ["desk"]
    assert "of desk is silent" in served.ask(f"/tasks/office/rounds/{decision['round']}").text
    assert programs.peek()["agents"]["desk"]["sensors"][ODD]["health"] == "silent"
    assert f"PROBLEM   sensor {ODD} of desk is silent" in command("status", folder=programs.folder)
    samples = metrics(served)
    assert [value for name, value in samples.items() if name.startswith("hb_sensor_up")] == ["1.0", "0.0"]
    alerts(samples, ["SensorNotWorking"], tmp_path)
    page.locator("#problems a").click()
    expect(page.locator("#sensors tr", has_text="lux")).to_contain_text("silent")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    agent.kill()
    expect(page.locator("#problems")).to_contain_text("Agent desk is offline")
    alerts(metrics(served), ["AgentOffline"], tmp_path)

    mosquitto.close()
    expect(page.locator("#problem")).to_contain_text("no link to the broker")
    expect(page.locator("#problems")).to_have_count(0)
    wait_until(lambda: [each["kind"] for each in programs.peek()["problems"]] == ["broker"])
    alerts(metrics(served), ["BrokerGone"], tmp_path)


def test_an_alarm_fires_its_rule_unless_it_is_shelved(serve, broker, client, programs, tmp_path):
    served = serve(broker, f'{OFFICE}\n    preset = "machine"')
    programs.agent(broker, DESK + '    rule.high = { when = "co2 > 0", then = "occupied", always = true }')
    programs.wait_until_online("desk")
    client.publish("room/desk", {"co2": 900}), client.trigger()
    wait_until(lambda: 'state="unacknowledged"' in served.ask("/metrics").text)
    alerts(metrics(served), ["MachineInAlarm"], tmp_path)
    client.answer({"alarm": "shelve"})
    wait_until(lambda: 'state="shelved"' in served.ask("/metrics").text)
    alerts(metrics(served), [], tmp_path)


def test_a_task_that_asks_nothing_says_why(serve, broker, client, programs):
    hour = datetime.now().hour
    served = serve(broker, f'{OFFICE}\n    teaching.quiet_hours = "{hour}:00-{(hour + 2) % 24}:00"')
    programs.agent(broker)
    programs.wait_until_online("desk")
    wait_until(lambda: "It asks nothing in its quiet hours." in served.ask("/").text)
    client.publish("hb/office/set", {"paused": True})
    wait_until(lambda: "Questions are paused." in served.ask("/").text)


def test_a_plc_that_refuses_the_result_shows_on_the_page_without_a_round(serve, broker, keep):
    plc = keep(Plc({100: [0]}))
    served = serve(broker, f'{OFFICE}\n    plc = {{ modbus = "{plc.url}", state = 900 }}')
    wait_until(lambda: "The result cannot be written to the PLC" in served.ask("/").text)
    assert "no such register" in served.ask("/").text
