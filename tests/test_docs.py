"""The manual's links lead somewhere, and it names every command and every key of a task."""

import re
from pathlib import Path

import pytest

from aggregator.core.settings import Output, TaskSettings, Teaching, UniformTable
from aggregator.fusion import FusionSettings
from tests.test_command_lines import PROGRAMS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_every_command_and_every_key_of_a_task_is_named():
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/**/*.md"))
    code = set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.S))))
    tables = (TaskSettings, Teaching, Output, UniformTable, FusionSettings)
    keys = {key for table in tables for key in table.__struct_fields__}
    commands = {command for program in PROGRAMS.values() for command in program.list_commands(None)}
    assert (keys | commands) - code == set()
