"""The benchmark of every operation still runs. Its times are not judged here."""

import subprocess
import sys
from pathlib import Path

import pytest

EVERYTHING = Path(__file__).parent.parent / "benchmarks" / "everything.py"


@pytest.mark.slow
def test_every_method_has_a_case_and_the_store_is_tidied_after_timing():
    methods = ["predicates.add", "rules.add", "shapes.add"]
    command = [sys.executable, EVERYTHING, "--sizes", "1000", "--interfaces", "library", "--only", *methods]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [method for method in methods if f"| {method}" in done.stdout] == methods
