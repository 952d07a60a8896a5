"""One notification a day leads to the review."""

from datetime import datetime

import pytest

from aggregator.outlets.review_notice import ReviewNotice
from hb_runtime.errors import BadInput
from tests.support.programs import OFFICE

HOUR = 3600
SERVER = '[home_assistant]\nurl = "http://127.0.0.1:1"\ntoken_file = "token"\ndiscovery = false\n'
REVIEW = '[review]\nat = "9:30"\nphones = ["notify.mobile_app_a"]\nurl = "http://pi.local:8080/review"\n'


def test_it_comes_once_at_its_time_if_a_question_is_open_and_goes_when_none_is(site):
    (site.folder / "token").write_text("secret")
    site.gateway(SERVER + REVIEW + OFFICE)
    sent, refusals = [], ["Home Assistant is away"]

    def notice(env):
        def push(phone, notification, done):
            sent.append((f"{datetime.fromtimestamp(env.wall()):%a %H:%M}", phone, notification["message"]))
            assert notification["data"].get("clickAction", "/review").endswith("/review")
            done(refusals.pop() if refusals else "")

        return [ReviewNotice(site.config, site.config.review, push, env)]

    site.world.start(notice)
    site.run(24 * HOUR)
    for _ in range(2):
        site.trigger()
    site.run(5 * HOUR)
    assert sent == [("Tue 09:30", "mobile_app_a", "2 questions about office.")] * 2

    site.answer({"skip": True}), site.run(24 * HOUR)
    site.answer({"skip": True}), site.run(24 * HOUR)
    assert [message for *_, message in sent[2:]] == ["1 question about office.", "clear_notification"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (REVIEW, "review.phones: .*home_assistant"),
        (SERVER + REVIEW.replace("9:30", "7pm"), "review.at: .*19:00"),
        (SERVER + REVIEW.replace("http://pi", "pi"), "review.url: "),
    ],
)
def test_a_mistake_in_its_table_is_named(site, text, complaint):
    (site.folder / "token").write_text("secret")
    with pytest.raises(BadInput, match=complaint):
        site.gateway(text + OFFICE)
