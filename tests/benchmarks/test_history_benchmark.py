import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "history.py"


def test_the_history_benchmark_runs_a_day():
    done = subprocess.run([sys.executable, SCRIPT, "--days=1"], capture_output=True, text=True, check=True)
    assert re.search(r"1,4\d\d rounds, [1-9]\d* labels: [\d.]+ s of CPU", done.stdout)
