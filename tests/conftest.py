import inspect
import os
import re
import shutil
import signal
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import graphknow

_TESTS = str(Path(__file__).parent)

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

# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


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
        logs = ["local", pytest.param("stream", marks=pytest.mark.slow)]
        if "kg" in metafunc.fixturenames and can_be_remote(metafunc):
            logs.append(pytest.param("remote", marks=pytest.mark.slow))
        metafunc.parametrize("store_log", logs, indirect=True)


def can_be_remote(metafunc):
    """The tests of features are, but for those that need the store's folder or its insides."""
    test = metafunc.definition
    # Those on the public data sets measure quality, with thousands of calls.
    if (
        "features" not in test.path.parts
        or test.get_closest_marker("local_only")
        or "shared" in metafunc.fixturenames
    ):
        return False
    return not _reaches_inside(metafunc.function)


_source = cache(inspect.getsource)


def _reaches_inside(test):
    """Whether it does so itself, or through a helper that it calls."""
    functions = [test]
    for function in functions:
        source = _source(function)
        if re.search(r"\.(_caller|vault|backup)\b|\bstore_log\b", source):
            return True
        for helper in map(function.__globals__.get, re.findall(r"(?<![.\w])(\w+)\(", source)):
            if (
                inspect.isfunction(helper)
                and _TESTS in helper.__code__.co_filename
                and helper not in functions
            ):
                functions.append(helper)
    return False


@pytest.fixture
def store_log(request):
    """None, or the address of a new stream."""
    if getattr(request, "param", "local") == "stream":
        return request.getfixturevalue("nats_server").url()
    return None


@pytest.fixture(scope="session")
def http_server():
    from serving import served

    with graphknow.open() as placeholder, served(placeholder) as server:
        yield server


@pytest.fixture
def kg(request, tmp_path, clock, store_log):
    """The operator's handle on a new store on disk: a local one, a replica, or one behind a server."""
    with graphknow.open(tmp_path / "kg", clock=clock, log=store_log) as handle:
        if (
            getattr(request.node, "callspec", None)
            and request.node.callspec.params.get("store_log") == "remote"
        ):
            with request.getfixturevalue("http_server").connected_to(handle) as remote:
                yield remote
        else:
            yield handle


@pytest.fixture(scope="module")
def chromium():
    """For one module at a time: Playwright's event loop would be in the way of other tests."""
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)
