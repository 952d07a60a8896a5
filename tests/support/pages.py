"""What the tests of the page share."""

from playwright.sync_api import expect


def labels_of(served, **headers):
    return [(each["round"], each["class"]) for each in served.ask("/api/tasks/office/labels", **headers).json["labels"]]


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def settled(page, toast):
    expect(page.locator("#toast")).to_contain_text(toast)
    expect(page.locator("body.sending")).to_have_count(0)


def tap(page, within, name):
    page.locator(within).get_by_role("button", name=name).first.tap()
