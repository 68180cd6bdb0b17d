import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import graphknow

pytest_plugins = ["broker_fixtures"]

# These test an engine, a file format or a front end at length, and would learn nothing from a second log.
LOCAL_ONLY = (
    "browser", "cli_frame", "datasets", "envelope_fuzz", "expansion", "faults", "gate", "jsonld", "mcp",
    "near_duplicates", "overview", "semantic", "server", "sparql", "vault",
)  # fmt: skip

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


def pytest_generate_tests(metafunc):
    topic = metafunc.module.__name__.removeprefix("test_")
    if "store_log" in metafunc.fixturenames and not topic.startswith(LOCAL_ONLY):
        metafunc.parametrize("store_log", ["local", "stream"], indirect=True)


@pytest.fixture
def store_log(request):
    """None, or the address of a new stream."""
    if getattr(request, "param", "local") == "stream":
        return request.getfixturevalue("nats_server").url()
    return None


@pytest.fixture
def kg(tmp_path, clock, store_log):
    """The operator's handle on a new store on disk: once a local one, and once a replica."""
    with graphknow.open(tmp_path / "kg", clock=clock, log=store_log) as handle:
        yield handle
