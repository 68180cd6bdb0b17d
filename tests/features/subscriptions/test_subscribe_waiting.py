"""A subscriber that waits: what wakes it, and what stops it."""

import asyncio
import gc
import math
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from following import brief, stock

import graphknow
from graphknow.features.subscriptions import feed, subscription

PATIENCE = 60


@pytest.fixture(autouse=True)
def never_looking_unasked(monkeypatch):
    """So that a missed wake-up fails instead of only being late."""
    for name in ("_LOOK_SECONDS", "_REPLICA_LOOK_SECONDS"):
        monkeypatch.setattr(subscription, name, 10 * PATIENCE)


@pytest.fixture
def later():
    """Runs a call on another thread, and gives it time to begin waiting."""
    pool = ThreadPoolExecutor()

    def submit(*call):
        future = pool.submit(*call)
        time.sleep(0.1)
        return lambda: future.result(PATIENCE)

    yield submit
    pool.shutdown(wait=False)


WRITER = """
import sys, graphknow
kg = graphknow.open(sys.argv[1], agent=sys.argv[2])
for n in range(100):
    kg.add({"semantic_type": "stock", "payload": {"n": n}})
"""


@pytest.mark.slow
def test_writes_of_other_processes_wake_it_and_come_once_in_the_ledgers_order(kg, later):
    def take(changes):
        return [next(changes).fact for _ in range(200)]

    readers = [later(take, kg.subscribe(name=name)) for name in (None, "w")]
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, kg.path, name]) for name in ("ann", "bob")]
    assert [writer.wait() for writer in writers] == [0, 0]
    logged = [entry.id for entry in reversed(kg.log(limit=None)) if entry.kind == "records.added"]
    assert [[fact.id for fact in facts()] for facts in readers] == [logged, logged]


def test_another_machine_wakes_it_and_can_take_a_name_over(nodes, later):
    here, there = nodes("here"), nodes("there")
    with here.subscribe(name="w") as changes:
        first = later(next, changes)
        there.add_many(map(stock, "ab"))
        assert brief(first()) == "added a"
        changes.done()
    assert list(map(brief, there.subscribe(name="w", timeout=0))) == ["added b"]


@pytest.mark.slow
def test_the_clock_wakes_it_for_an_expiry(later):
    start, running_since = datetime.now(UTC), math.inf

    def clock():
        """It stands still until the fact is stored, however long that takes."""
        return start + timedelta(seconds=max(0, time.monotonic() - running_since))

    with graphknow.open(clock=clock) as kg:
        changes = kg.subscribe(history=True)
        kg.add(stock("a", ttl=0.5))
        running_since = time.monotonic()
        assert later(lambda: [next(changes).kind for _ in range(2)])() == ["added", "expired"]


@pytest.mark.slow
def test_it_does_nothing_while_nothing_happens(kg, monkeypatch):
    scans, scan = [], feed.scan
    monkeypatch.setattr(feed, "scan", lambda *given: scans.append(1) or scan(*given))
    assert kg.subscribe().poll(0.3) is None
    assert len(scans) <= 3


def test_it_still_hears_when_no_pipe_can_be_made(kg, later, monkeypatch):
    for name in ("_LOOK_SECONDS", "_REPLICA_LOOK_SECONDS"):
        monkeypatch.setattr(subscription, name, 0.05)
    (kg.path / "listeners").touch()
    first = later(next, kg.subscribe())
    kg.add(stock("a"))
    assert brief(first()) == "added a"


@pytest.mark.parametrize("name", [None, "w"])
@pytest.mark.parametrize("ending", ["stop", "close", "the store"])
def test_another_thread_can_end_the_wait(kg, later, name, ending):
    changes = kg.subscribe(name=name)
    everything = later(list, changes)
    kg.close() if ending == "the store" else getattr(changes, ending)()
    assert everything() == []


@pytest.mark.slow
@pytest.mark.local_only
def test_nothing_is_left_for_writers_to_do_once_nobody_listens(kg):
    folder, earlier = kg.path / "listeners", set(threading.enumerate())
    closed, dropped = kg.subscribe(), kg.subscribe()
    (listener,) = (
        thread for thread in set(threading.enumerate()) - earlier if thread.name == "graphknow-listener"
    )
    (pipe,) = folder.iterdir()
    closed.close()
    assert pipe.exists()
    del dropped
    gc.collect()
    assert not folder.exists()
    listener.join(PATIENCE)
    assert not listener.is_alive()

    dying = "import os, sys, graphknow; s = graphknow.open(sys.argv[1]).subscribe(); os._exit(0)"
    subprocess.run([sys.executable, "-c", dying, kg.path], check=True)
    assert folder.exists()
    kg.add(stock("a"))
    assert not folder.exists()


def test_a_listener_that_never_reads_holds_no_writer_up(kg):
    pipe = kg.path / "listeners" / "stuck"
    pipe.parent.mkdir()
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as file:
        while file.write(b"!" * 4096):
            pass
        assert kg.add(stock("a")).state == "open"
        assert pipe.exists()


FORKING = """
import os, sys, time, graphknow
kg = graphknow.open(sys.argv[1])
changes = kg.subscribe(name="w")
if os.fork() == 0:
    try:
        changes.poll()
    except graphknow.StoreError:
        with kg.subscribe() as own:
            kg.add({"semantic_type": "stock", "payload": {}})
            print(own.poll().kind, flush=True)
    sys.exit()
os.wait()
print(len(os.listdir(kg.path / "listeners")), changes.poll().kind)
"""


@pytest.mark.slow
def test_a_forked_child_leaves_its_parents_subscription_alone(kg):
    done = subprocess.run([sys.executable, "-c", FORKING, kg.path], capture_output=True, text=True)
    assert done.stdout.split() == ["added", "1", "added"], done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", [None, "w"])
def test_async_loses_nothing_to_cancellation_and_can_be_stopped(kg, name):
    names = [str(number) for number in range(40)]

    async def follow():
        seen = []
        async with kg.subscribe(name=name) as changes:
            writing = asyncio.create_task(asyncio.to_thread(lambda: [kg.add(stock(each)) for each in names]))
            patience = 1e-5
            while len(seen) < len(names):
                task = asyncio.ensure_future(anext(changes))
                await asyncio.wait([task], timeout=patience)
                if task.cancel():
                    patience *= 2
                else:
                    seen.append(brief(task.result()))
                    patience = 1e-5
            await writing
            changes.done()
            asyncio.get_running_loop().call_later(0.1, kg.add, stock("last"))
            async for change in changes:
                seen.append(brief(change))
                asyncio.get_running_loop().call_later(0.1, changes.stop)
        return seen

    assert asyncio.run(asyncio.wait_for(follow(), PATIENCE)) == [f"added {each}" for each in (*names, "last")]
