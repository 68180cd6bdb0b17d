"""The fixtures of tests that need NATS."""

from contextlib import ExitStack

import pytest
from broker import MISSING, PROGRAM, Servers

import graphknow


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    if not PROGRAM:
        pytest.skip(MISSING)
    with Servers(tmp_path_factory.mktemp("nats")) as server:
        yield server


@pytest.fixture
def nats_server(shared_server):
    """One server that all tests share. Each takes a stream of its own, with `url()`."""
    shared_server.set_streams_aside()
    return shared_server


@pytest.fixture
def servers(tmp_path):
    """`servers(size, settings=)` starts servers that this test may kill."""
    if not PROGRAM:
        pytest.skip(MISSING)
    with ExitStack() as stack:
        yield lambda size=1, **options: stack.enter_context(Servers(tmp_path / "nats", size, **options))


@pytest.fixture
def nodes(nats_server, tmp_path):
    """`nodes(name, options)` opens the folder of that name as a replica of this test's stream."""
    url = nats_server.url()
    with ExitStack() as stack:
        yield lambda name, options="": stack.enter_context(graphknow.open(tmp_path / name, log=url + options))
