"""What the benchmark scripts share: facts to write, timers, and the form of a report."""

import argparse
import os
import platform
import random
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

PRODUCERS = 20
SUBJECTS = 1000
_FIRST_TIME = datetime(2025, 1, 1, tzinfo=UTC)
_REGIONS = ("China", "Japan", "Germany", "Brazil", "Kenya", "Canada", "India")


def fact_id(number):
    return f"iri://fact/{number}"


def fact_time(number):
    return (_FIRST_TIME + timedelta(seconds=number)).strftime("%Y-%m-%dT%H:%M:%SZ")


def fact(number):
    """A fact of about 20 triples, the same for the same number."""
    chance = random.Random(number)
    return {
        "fact_id": fact_id(number),
        "semantic_type": "forecast",
        "subject": f"warehouse-{number % SUBJECTS}",
        "payload": {
            "sku": f"SKU-{number // 10}",
            "quarter": f"2027-Q{number % 4 + 1}",
            "units": chance.randrange(100_000),
            "growth": round(chance.uniform(0.01, 0.5), 3),
            "method": chance.choice(("moving average", "regression", "survey")),
        },
        "provenance": {
            "producer_agent_id": f"agent-{chance.randrange(PRODUCERS)}",
            "source_fact_ids": [f"iri://source/{number // 100}"],
            "source_kind": "measurement",
        },
        "timestamp": fact_time(number),
        "confidence": round(chance.uniform(0.05, 0.995), 4),
        "context": {
            "valid_from": "2027-01-01T00:00:00Z",
            "valid_to": "2027-12-31T00:00:00Z",
            "geo_scope": [chance.choice(_REGIONS)],
            "scenario": "baseline",
        },
        "tags": ["planning"],
    }


def facts(count, start=0):
    return [fact(number) for number in range(start, start + count)]


def elapsed(call, *arguments):
    """The seconds that one call takes."""
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def median_time(call, items):
    """The median of the seconds that `call(item)` takes."""
    return statistics.median(elapsed(call, item) for item in items)


@contextmanager
def scratch():
    """A folder that is deleted afterwards. TMPDIR chooses the disk."""
    with tempfile.TemporaryDirectory(prefix="graphknow-bench-") as folder:
        yield Path(folder)


def fsync_time():
    """What the disk takes to make one small append durable: no durable write can be faster."""
    with scratch() as folder, (folder / "probe").open("wb", buffering=0) as file:

        def append(block):
            file.write(block)
            os.fsync(file.fileno())

        return median_time(append, [bytes(4096)] * 200)


def machine():
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return (
        f"{next(models, platform.machine())}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def start(description, default):
    """Reads --size, prints what the figures were measured on, and returns the size."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--size", type=int, default=default, help="how much data (default: %(default)s)")
    size = parser.parse_args().size
    print(f"{machine()}. Bare fsync: {duration(fsync_time())}. Size: {size:,}.", flush=True)
    return size


def announce(step):
    print(f"{time.strftime('%X')} {step} ...", file=sys.stderr, flush=True)


def duration(seconds):
    if seconds < 0.01:
        return f"{seconds * 1e6:,.0f} µs"
    return f"{seconds * 1e3:,.0f} ms" if seconds < 10 else f"{seconds:,.1f} s"


def verdict(ratio, *, at_least=None, at_most=None):
    """A ratio beside its target."""
    if at_least is not None:
        return f"{ratio:.2f}x ({'meets' if ratio >= at_least else 'MISSES'} at least {at_least}x)"
    return f"{ratio:.2f}x ({'meets' if ratio <= at_most else 'MISSES'} at most {at_most}x)"


def report(headers, rows):
    """Prints a Markdown table."""
    lines = [[str(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        print("| " + " | ".join(map(str.ljust, line, widths)) + " |", flush=True)
