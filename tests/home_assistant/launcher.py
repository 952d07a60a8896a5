"""Run by Home Assistant's own Python: starts it with only the integrations that the tests use, or lists their needs."""

import json
import sys
from pathlib import Path

import homeassistant

INTEGRATIONS = ["http", "api", "auth", "websocket_api", "onboarding", "person", "config", "recorder", "history"]
INTEGRATIONS += ["mobile_app", "automation", "system_log"]


def list_requirements():
    package, waiting, seen = Path(homeassistant.__file__).parent, [*INTEGRATIONS, "mqtt"], set()
    print(f"--constraint {package / 'package_constraints.txt'}")
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            manifest = json.loads((package / "components" / name / "manifest.json").read_text())
            waiting += manifest.get("dependencies", []) + manifest.get("after_dependencies", [])
            print(*manifest.get("requirements", []), sep="\n")


def start(folder):
    from homeassistant import __main__, bootstrap

    for name in ("DEFAULT_INTEGRATIONS", "DEFAULT_INTEGRATIONS_RECOVERY_MODE", "CRITICAL_INTEGRATIONS"):
        setattr(bootstrap, name, set())  # or else the frontend and analytics load, whatever the config says
    config = "".join(f"{name}:\n" for name in INTEGRATIONS)
    config = config.replace("recorder:", "recorder: {commit_interval: 0}")
    (folder / "configuration.yaml").write_text(config.replace("automation:", "automation: !include automations.yaml"))
    (folder / "automations.yaml").write_text("[]")
    sys.argv[1:] = ["--config", str(folder), "--skip-pip"]
    sys.exit(__main__.main())


if __name__ == "__main__":
    list_requirements() if sys.argv[1] == "--requirements" else start(Path(sys.argv[1]))
