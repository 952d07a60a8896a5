"""The washer guide's config, on simulated Zigbee2MQTT devices that report only on change."""

from random import Random

from tests.support.guides import follow, recalls


def wash(random):
    """Each minute's class, watts and door contact. Idle and finished draw the same power."""

    def run(minutes, watts):
        return [("running", round(watts * random.uniform(0.7, 1.3)), True) for _ in range(minutes)]

    minutes = [("idle", 0.6, False)] * 3 + [("idle", 0.6, True)] * 60 + run(random.randint(10, 25), 2000)
    for _ in range(random.randint(3, 6)):  # tumbling, and soaking with the motor off
        minutes += run(random.randint(8, 15), 150) + run(random.randint(1, 4), 3)
    return minutes + run(10, 450) + [("finished", 0.6, True)] * random.randint(40, 100)


def test_every_class_is_recalled_without_a_label(site):
    random, pairs, reported = Random(0), [], {}
    follow(site, "washer.md")
    for number in range(4):
        for truth, watts, closed in wash(random):
            devices = {"plug": {"power": watts}, "door": {"contact": closed}}
            for device, fields in devices.items():
                if reported.get(device) != fields:
                    site.publish(f"zigbee2mqtt/washer {device}", fields | {"linkquality": random.randint(40, 200)})
            reported = devices
            site.run(60)
            pairs += [(truth, site.last("state"))] * bool(number)
    recall = recalls(pairs)
    assert min(recall[name] for name in ("idle", "running", "finished")) >= 0.95, recall
