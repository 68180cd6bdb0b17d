import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import graphknow

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"A skipped test is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of public test data."""
    folder = os.environ.get("GRAPHKNOW_TEST_DATA")
    if not folder:
        pytest.skip("GRAPHKNOW_TEST_DATA does not name the folder of public test data")
    return Path(folder)


class Clock:
    """A clock that moves only when told to."""

    def __init__(self):
        self.now = datetime(2027, 1, 4, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **length):
        self.now += timedelta(**length)
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def kg(tmp_path, clock):
    """The operator's handle on a new store on disk."""
    with graphknow.open(tmp_path / "kg", clock=clock) as handle:
        yield handle
