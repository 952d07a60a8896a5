from contextlib import closing
from datetime import datetime

import pytest

from hb_lab.site import Site
from tests.support.programs import DESK, OFFICE
from tests.support.status import status_of

START = datetime(2031, 5, 6, 7).timestamp()


def test_a_new_site_in_the_same_folder_goes_on_from_the_last(tmp_path):
    rounds = []
    for day in range(2):
        with closing(Site(str(tmp_path / "new"), start=START + day * 86_400)) as site:
            site.gateway(OFFICE + 'every = "1m"')
            site.agent(DESK)
            if not day:
                site.publish("room/desk", {"co2": 900})
            site.run(150)
            decision = site.last("decision")
            assert decision == site.all("decision")[-1]
            assert (decision["time"][:15], list(decision["votes"])) == (f"2031-05-0{6 + day}T07:0", ["desk"])
            rounds.append([each["round"] for each in site.all("decision")])
    assert status_of(site.config, "office")["rounds"] == len({*rounds[0], *rounds[1]})
    assert max(rounds[0]) < rounds[1][-1]


def test_before_any_message_there_is_nothing(site):
    assert (site.last("decision"), site.all("decision")) == (None, [])


def test_a_mistake_names_its_cause(site):
    with pytest.raises(ValueError, match='no topic "decisions"; expected one of decision, state'):
        site.last("decisions")
    with pytest.raises(ValueError, match="expected 0 or more"):
        site.run(-1)


def test_it_shows_the_health_and_every_task(site):
    site.gateway(OFFICE + 'every = "1m"\n[task.hall]\nclasses = ["a", "b"]\nevery = "1m"')
    site.agent(DESK)
    site.publish("room/desk", {"co2": 900})
    site.run(150)
    assert site.last("health")["count"] == 0
    assert (list(site.last("decision")["votes"]), site.last("state", "hall")) == (["desk"], "unknown")
    with pytest.raises(ValueError, match='no task "attic"'):
        site.last("state", "attic")
