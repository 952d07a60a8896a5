"""What was not meant as an answer gives none, and a span is the one that the page shows."""

from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.support.pages import labels_of, settled, tap

TASK = "/tasks/office"

# Both taps come in one turn of the page's loop, so no timer can run between them.
TAP_TWICE = """() => {
    const box = document.getElementById("dismiss").getBoundingClientRect(), at = [box.x + 5, box.y + box.height / 2];
    return [1, 2].map((detail) => {
        const button = document.elementFromPoint(...at).closest("button");
        button.dispatchEvent(new MouseEvent("click", {bubbles: true, detail}));
        return button.id || button.dataset.answer;
    });
}"""


def test_neither_a_scanner_nor_a_double_tap_on_the_toast_gives_an_answer(new_phone, office, client):
    scanned, _, newest = (client.trigger(key=key)["round"] for key in ("0U 12", "other", "newest"))
    page = new_phone(hurry=False)
    page.goto(office.url + TASK)
    page.keyboard.press("2")
    settled(page, "Learnt “occupied” for newest")

    page.locator("#now").get_by_role("button", name="empty").focus()
    page.keyboard.type("0U 12\n")
    expect(page.locator(f"#found-{scanned} h3")).to_have_text("0U 12")

    skip = page.get_by_role("button", name="Don't know").first
    box = skip.bounding_box()
    page.set_viewport_size({"width": 360, "height": int(box["y"] + page.evaluate("scrollY") + box["height"] + 18)})
    page.evaluate("scrollTo(0, 0)")
    expect(skip).to_be_enabled()
    first, second = page.evaluate(TAP_TWICE)
    assert first == "dismiss" and "skip" in second
    tap(page, ".question", "empty")
    settled(page, "Learnt “empty” for other")
    assert len(client.all("hb/office/answer")) == 2 and labels_of(office)[1] == (newest, "occupied")


def test_a_span_ends_where_it_says_also_in_the_hour_that_repeats(new_phone, office, client):
    client.trigger()
    page = new_phone(timezone_id="Europe/Berlin")
    page.goto(office.url + TASK)
    page.get_by_text("A past span").tap()
    settled(page, "")

    def span_shown():
        return [f"{datetime.fromtimestamp(int(edge), UTC):%T}" for edge in page.url.partition("past=")[2].split("-")]

    page.get_by_label("From").fill("2025-10-26T02:10")
    page.locator("#span [name=to]").fill("2025-10-26T02:40")
    choices = page.get_by_label("Which of the two?")
    expect(choices).to_have_count(2)
    assert span_shown() == ["00:10:00", "00:40:00"]
    choices.last.select_option(index=1)
    page.reload()
    expect(page.locator("#span option:checked")).to_contain_text(["2:10 CEST", "2:40 CET"])
    assert span_shown() == ["00:10:00", "01:40:00"]

    page.get_by_text("A past span").tap()
    page.locator("#span [name=to]").fill("2099-01-01T12:00")
    tap(page, "#span", "empty")
    answer = client.wait_for("hb/office/answer")
    assert (answer["from"], answer["to"]) == ("2025-10-26T00:10:00Z", "2099-01-01T11:00:00Z")
