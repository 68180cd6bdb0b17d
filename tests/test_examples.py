"""The scripts in examples/ run, and tell the story that they promise."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
LINES = {
    "redo_on_retraction.py": [
        "With 30 + 50 in stock, buyer orders pallets: 1",
        "scout retracts the 50. The order is tainted: True",
        "With 30 in stock, buyer orders pallets: 4",
        "The first order is now deprecated",
    ],
    "three_agents.py": [
        "checker: 1000 failed, confidence 0.6 -> 0.5",
        "checker: 100 verified, confidence 0.8 -> 0.9",
        "planner: Import 6000 orders in 60 minutes",
        "planner: it rests on ['https://example.org/docs/limits']",
        'orders-api rate_limit: {"calls_a_minute": 100, "text": "The orders API allows 100 calls a minute."}',
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LINES)
def test_an_example_prints_its_story(name, tmp_path):
    done = subprocess.run([sys.executable, EXAMPLES / name], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    # A recalled line stands between an id and a date, which differ from run to run.
    lines = [re.sub(r"^\[\w+\] (.*) \(\d{4}-.*", r"\1", line) for line in done.stdout.splitlines()]
    assert [line for line in lines if line in LINES[name]] == LINES[name]
    assert not any(tmp_path.iterdir())
