import re
import tomllib
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LIGHT = {"charset-normalizer", "click", "markdown-it-py", "mdurl", "msgspec", "numpy", "paho-mqtt"}
LIGHT |= {"jmespath", "pygments", "rich", "tomlkit", "websockets"}


def pulled_by(requirements):
    needs = map(Requirement, requirements or [])
    names = {need.name.lower() for need in needs if not need.marker or need.marker.evaluate({"extra": ""})}
    return names.union(*(pulled_by(requires(name)) for name in names))


def test_a_plain_install_pulls_only_the_libraries_that_the_docs_name():
    assert pulled_by(PROJECT["dependencies"]) == LIGHT


@pytest.mark.parametrize("dockerfile", ["Dockerfile", "deploy/Dockerfile"])
def test_an_image_installs_locked_versions_that_suit_the_project_and_an_old_processor(dockerfile):
    extras = re.search(r'--constraint /src/deploy/versions.txt "/src\[(.*)\]"', (ROOT / dockerfile).read_text())[1]
    assert {"modbus", "opcua"} <= {*extras.split(",")}
    locked = dict(re.findall(r"(?m)^(\S+)==(\S+)$", (ROOT / "deploy/versions.txt").read_text()))
    optional = [each for extra in ("web", *extras.split(",")) for each in PROJECT["optional-dependencies"][extra]]
    for need in map(Requirement, PROJECT["dependencies"] + optional):
        assert need.name == PROJECT["name"] or locked.get(need.name, "0") in need.specifier, "run scripts/lock"
    assert locked["numpy"] in Requirement("numpy<2.4").specifier
