"""Peak memory while ingesting, disk per fact, and ad hoc SPARQL, beside Fluree and bare Oxigraph.

--size is how many facts are ingested for the memory figures. Disk and SPARQL use a tenth as many. It needs
the `bench` extra, and Linux.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from copy import copy
from pathlib import Path

from harness import (
    SUBJECTS,
    announce,
    duration,
    elapsed,
    fact,
    fact_id,
    facts,
    report,
    scratch,
    start,
    verdict,
)

import graphknow

BATCH = 10_000
MEMORY_TARGET = 10**9
READERS = 8
ROUNDS = 5
COUNT = "SELECT (COUNT(*) AS ?n) { ?f a gk:Fact }"
COMMAND = [sys.executable, "-m", "graphknow"]
# Each with how often to ask it. The text differs each time, so that no cache of queries helps.
QUERIES = {
    "Point query": (300, lambda n: f"SELECT ?units {{ <{fact_id(n)}> gk:payload/:units ?units }}"),
    "Selective join": (
        30,
        lambda n: (
            f"SELECT ?f ?units {{ ?f gk:subject entity:warehouse-{n % SUBJECTS} ; gk:payload ?p . "
            '?p :method "survey" ; :units ?units }'
        ),
    ),
    "Range filter": (5, lambda n: f"SELECT ?p {{ ?p :units ?units FILTER(?units > {99_800 + n % 100}) }}"),
    "GROUP BY": (
        5,
        lambda n: f"SELECT ?agent (COUNT(?f) AS ?n{n}) {{ ?f prov:wasAttributedTo ?agent }} GROUP BY ?agent",
    ),
}


def batches(size):
    return (facts(min(BATCH, size - first), first) for first in range(0, size, BATCH))


def require_count(found, size):
    if int(found) != size:
        sys.exit(f"SPARQL counts {found} facts, not {size}.")


def ingest(store, size):
    """Runs in a process of its own."""
    with graphknow.open(store) as kg:
        for batch in batches(size):
            kg.add_many(batch)
        require_count(kg.query(COUNT)[0]["n"], size)


def peak(words, lines=(), **options):
    """The most bytes that a process had resident, and what it printed."""
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
    ) as child:
        with child.stdin:
            child.stdin.writelines(lines)
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{words} failed.")
    return usage.ru_maxrss * 1024, printed


def memory(size):
    peaks = {}
    announce("streaming into graphknow add")
    with scratch() as folder:
        store = ["--store", folder / "kg"]
        lines = (json.dumps(fact(number)) + "\n" for number in range(size))
        peaks["Streamed into `graphknow add`"], _ = peak([*COMMAND, "add", "-", *store], lines)
        peaks["Then `graphknow query`"], table = peak([*COMMAND, "query", COUNT, "--format", "csv", *store])
        require_count(table.split()[-1], size)
    announce("add_many")
    with scratch() as folder:
        code = f"import footprint; footprint.ingest({str(folder / 'kg')!r}, {size})"
        name = f"`add_many` in calls of {BATCH:,}, then SPARQL"
        peaks[name], _ = peak([sys.executable, "-c", code], cwd=Path(__file__).parent)
    report(
        [f"Ingesting {size:,} facts", "Peak memory", "Against 1 GB"],
        [
            [name, f"{most / 1e6:,.0f} MB", verdict(most / MEMORY_TARGET, at_most=1)]
            for name, most in peaks.items()
        ],
    )


def disk(folder):
    """A file with several hard links counts once."""
    files = {(found := path.stat()).st_ino: found.st_blocks for path in folder.rglob("*")}
    return 512 * sum(files.values())


def disk_with_readers(store, readers):
    """While so many processes each hold a slot."""
    code = (
        "import sys, graphknow\n"
        "with graphknow.open(sys.argv[1]) as kg:\n"
        "    print(len(kg.query(sys.argv[2])), flush=True)\n"
        "    sys.stdin.read()"
    )
    with ExitStack() as stack:
        for _ in range(readers):
            words = [sys.executable, "-c", code, store, COUNT]
            child = stack.enter_context(
                subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            if not child.stdout.readline():
                sys.exit("A reader failed.")
        return disk(store)


def asked(peers, queries):
    """Each peer's median time. They take turns, so that a slow moment of the machine hits all."""
    times = [[] for _ in peers]
    for turn in range(ROUNDS):
        answers = [[] for _ in peers]
        for peer, seconds, found in zip(peers, times, answers, strict=True):
            for text in queries[turn::ROUNDS]:
                began = time.perf_counter()
                rows = peer.select(text)
                seconds.append(time.perf_counter() - began)
                found.append(sorted(tuple(map(str, row)) for row in rows))
        if any(found != answers[0] for found in answers):
            sys.exit(f"The answers differ: {queries[turn]}")
    return list(map(statistics.median, times))


def sparql(peers, folder, size):
    announce("SPARQL")
    for file in folder.rglob("*"):
        # All start from the system's cache. Closing a LOCK file would drop its lock.
        if file.is_file() and not file.name.startswith(("LOCK", "ledger.sqlite")):
            with suppress(FileNotFoundError):
                file.read_bytes()
    rows, chance = [], random.Random(3)
    for name, (repeats, query) in QUERIES.items():
        warm_up, texts = ([query(chance.randrange(size)) for _ in range(repeats)] for _ in range(2))
        asked(peers, warm_up)
        ours, in_memory, bare, fluree = times = asked(peers, texts)
        against = [verdict(each / bare, at_most=1.2) for each in (ours, in_memory)]
        rows.append([name, *map(duration, times), *against, f"{ours / fluree:.2f}x"])
    ratios = ["Time against bare Oxigraph", "The same in memory", "Against Fluree"]
    report([f"SPARQL on {size:,} facts", *(peer.name for peer in peers), *ratios], rows)


def disk_and_sparql(folder, size):
    # Imported here, or the peers would count in the memory of `ingest`.
    from peers import BareOxigraph, Fluree, Graphknow

    with ExitStack() as stack:
        peers = [stack.enter_context(closing(kind(folder))) for kind in (Graphknow, BareOxigraph, Fluree)]
        ours, bare, fluree = peers
        for peer in peers:
            announce(f"loading {peer.name}")
            for batch in batches(size):
                peer.add_many(peer.prepare(batch))
            require_count(peer.select(COUNT)[0][0], size)
        # Closing waits for compaction. The peers get theirs too.
        ours.close()
        sizes = {f"graphknow, {n} reading": disk_with_readers(ours.path, n) for n in (1, READERS)}
        sizes["graphknow's ledger alone"] = disk(ours.path) - disk(ours.path / "projection")
        sizes["Bare Oxigraph, as loaded"] = disk(folder / "BareOxigraph")
        bare.store.optimize()
        sizes["Bare Oxigraph, compacted"] = disk(folder / "BareOxigraph")
        fluree.ledger.index()
        sizes["Fluree, indexed"] = disk(folder / "fluree")
        ours.kg = graphknow.open(ours.path)
        in_memory = stack.enter_context(closing(copy(ours)))
        in_memory.name, in_memory.kg = "With graph_in_memory", graphknow.open(ours.path, graph_in_memory=True)
        require_count(in_memory.select(COUNT)[0][0], size)
        sparql([ours, in_memory, bare, fluree], folder, size)
        naming = elapsed(ours.select, "SELECT ?g { GRAPH ?g { ?s ?p ?o } } LIMIT 1")
        ours.close()
        sizes[f"graphknow, after a first `GRAPH ?g` ({duration(naming)})"] = disk_with_readers(ours.path, 1)
        rows = [[name, f"{total / size / 1000:.2f} KB"] for name, total in sizes.items()]
        report([f"Disk at {size:,} facts", "A fact"], rows)


def main():
    size = start(__doc__, default=1_000_000)
    # First, since a child's peak starts from what this process holds.
    memory(size)
    with scratch() as folder:
        # Fluree leaves its caches in the temporary folder.
        os.environ["TMPDIR"] = str(folder)
        disk_and_sparql(folder, max(size // 10, 1))


if __name__ == "__main__":
    main()
