import tomllib
from importlib.metadata import requires
from pathlib import Path

from packaging.requirements import Requirement

LIGHT = {"charset-normalizer", "click", "markdown-it-py", "mdurl", "msgpack", "msgspec", "numpy", "paho-mqtt"}
LIGHT |= {"jmespath", "pygments", "rich", "tomli-w", "websockets"}


def pulled_by(requirements):
    needs = map(Requirement, requirements or [])
    names = {need.name.lower() for need in needs if not need.marker or need.marker.evaluate({"extra": ""})}
    return names.union(*(pulled_by(requires(name)) for name in names))


def test_a_plain_install_pulls_only_the_libraries_that_the_docs_name():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    assert pulled_by(project["dependencies"]) == LIGHT
