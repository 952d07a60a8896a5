import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNITS = Path(__file__).parents[2] / "deploy" / "systemd"


def analyze(*arguments):
    assert shutil.which("systemd-analyze"), "systemd-analyze is not installed; scripts/test installs it"
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stderr


@pytest.mark.parametrize("unit", sorted(UNITS.glob("*.service")), ids=lambda unit: unit.stem)
def test_systemd_accepts_the_unit_and_finds_it_confined(unit, tmp_path):
    text, here = unit.read_text(), tmp_path / unit.name
    here.write_text(text.replace("/opt/hedged-bandits/bin", str(Path(sys.executable).parent)))
    assert unit.name not in analyze("verify", here)  # a misspelt key is only a warning
    analyze("security", "--offline=true", "--threshold=25", here)
    assert "\nAfter=time-sync.target\n" in text
    assert f"WorkingDirectory=/var/lib/{re.search('StateDirectory=(.*)', text)[1]}\n" in text  # all that it may write
    assert f"\nu {re.search('User=(.*)', text)[1]} " in (UNITS / "hedged-bandits.sysusers").read_text()


def test_an_agent_may_open_the_sockets_that_sensors_use():
    allowed = re.search("RestrictAddressFamilies=(.*)", (UNITS / "edge-agent.service").read_text())[1].split()
    assert {"AF_BLUETOOTH", "AF_CAN", "AF_NETLINK"} <= set(allowed)
