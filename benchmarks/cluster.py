"""A store on three NATS servers beside a local one: batches, reads, and writers that contend."""

import multiprocessing
import statistics
import sys
import time
from itertools import count
from pathlib import Path

from harness import announce, duration, elapsed, fact, facts, median_time, report, scratch, start, verdict

import graphknow

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from broker import Servers

ROUNDS = 3
CONTENDING_SECONDS = 5


def batches(folder, servers, size):
    batch, local, clustered, joining = facts(size), [], [], []
    for round in range(ROUNDS):
        url = servers.url()
        for times, name, log in (local, "local", None), (clustered, "replica", url):
            with graphknow.open(folder / f"{name}{round}", log=log) as kg:
                kg.add(fact(size))
                times.append(elapsed(kg.add_many, batch))
        began = time.perf_counter()
        with graphknow.open(folder / f"joiner{round}", log=url) as kg:
            kg.get(batch[-1]["fact_id"])
            joining.append(time.perf_counter() - began)
    local, clustered, joining = (statistics.median(times) / size for times in (local, clustered, joining))
    return [
        ("add_many, a fact", duration(local), duration(clustered), verdict(clustered / local, at_most=2)),
        ("joining, a fact", "", duration(joining), ""),
    ]


def single_calls(folder, servers):
    times = []
    for name, log in ("calls", None), ("replicated-calls", servers.url()):
        with graphknow.open(folder / name, log=log) as kg:
            batch = facts(500)
            times.append(
                [median_time(kg.add, batch), median_time(kg.get, [each["fact_id"] for each in batch])]
            )
    return [
        (name, duration(local), duration(clustered), f"{clustered / local:.1f}x")
        for name, local, clustered in zip(("add", "get"), *times, strict=True)
    ]


def write(path, log, first, barrier, results):
    with graphknow.open(path, log=log) as kg:
        kg.add(fact(first))
        barrier.wait()
        end, times, numbers = time.monotonic() + CONTENDING_SECONDS, [], count(first + 1)
        while time.monotonic() < end:
            times.append(elapsed(kg.add, fact(next(numbers))))
    results.put(times)


def contention(folder, servers, writers):
    spawn, url = multiprocessing.get_context("spawn"), servers.url()
    barrier, results = spawn.Barrier(writers), spawn.Queue()
    processes = [
        spawn.Process(
            target=write, args=(folder / f"{writers}-{index}", url, index * 10**7, barrier, results)
        )
        for index in range(writers)
    ]
    for process in processes:
        process.start()
    each = [results.get(timeout=120) for _ in processes]
    for process in processes:
        process.join()
    times = [seconds for times in each for seconds in times]
    with graphknow.open(folder / f"{writers}-0") as kg:
        assert len(kg.find()) == len(times) + writers
    return (
        writers,
        f"{len(times) / CONTENDING_SECONDS:,.0f}",
        ", ".join(f"{len(own) / len(times):.0%}" for own in each),
        duration(statistics.median(times)),
        duration(max(times)),
    )


def main():
    size = start(__doc__, 20_000)
    with scratch() as folder, Servers(folder / "nats", 3) as servers:
        announce("batches")
        rows = batches(folder, servers, size) + single_calls(folder, servers)
        report(("", "local", "three servers", "ratio"), rows)
        announce("contending writers, each with a replica of its own")
        rows = [contention(folder, servers, writers) for writers in (1, 2, 4)]
        report(("writers", "adds a second", "shares", "median add", "longest add"), rows)


if __name__ == "__main__":
    main()
