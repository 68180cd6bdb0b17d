"""Times every public operation through each interface that has it, on one store that grows.

The store mixes plain facts with large and deep ones, Chinese text, a hot subject, one long chain, rival
claims, TTLs, relations, documents, feedback and loaded RDF. A thousand agents have a private graph each.
Their facts, and those that the timed writes add, come on top of the size.
"""

import argparse
import math
import statistics
import sys
import time
from collections import defaultdict
from importlib import import_module
from itertools import pairwise

from harness import announce, duration, machine, report, scratch
from suite.data import World
from suite.library import public_methods
from suite.operations import CASES, NOT_TIMED

INTERFACES = {"library": "library", "cli": "command_line", "http": "over_http", "mcp": "over_mcp"}
REPEATS = 9
SECONDS_A_CASE = 0.1
# What reads the whole store takes as long through any interface, so only the library goes further.
INTERFACE_CAP = 10_000
ALLOWED_AT_TEN_TIMES = 2
# Below this a ratio shows caches and noise.
NOTICED_SECONDS = 0.0005


def options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000], metavar="N")
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--only", nargs="+", choices={case.method for case in CASES}, metavar="METHOD")
    parser.add_argument("--cpu", action="store_true", help="the library's CPU time, for a busy machine")
    chosen = parser.parse_args()
    if any(size < 1000 or size % 1000 for size in chosen.sizes):
        parser.error("each size must be a multiple of 1,000")
    chosen.sizes = sorted(set(chosen.sizes))
    if chosen.cpu:
        chosen.interfaces = ["library"]
    return chosen


def require_coverage(kg):
    if missing := set(public_methods(kg)) - {case.method for case in CASES} - set(NOT_TIMED):
        sys.exit(f"Not timed: {', '.join(sorted(missing))}. Add each to benchmarks/suite/operations.py.")


def measure(prepare, world, case, clock, warms_up):
    """The median time, or None if the interface lacks the operation."""
    times = []
    while len(times) < REPEATS + warms_up and sum(times[warms_up:]) < SECONDS_A_CASE:
        call = prepare(case, case.arguments(world))
        if call is None:
            return None
        began = clock()
        call()
        times.append(clock() - began)
    return statistics.median(times[warms_up:])


def time_all(world, interface, cases, clock, times):
    """Fills `times`, and yields a line for each operation that failed."""
    with import_module(f"suite.{INTERFACES[interface]}").connect(world) as prepare:
        for case in cases:
            is_capped = case.cap < math.inf and interface != "library" and world.size > INTERFACE_CAP
            if world.size > case.cap or is_capped:
                continue
            # A first call pays for imports, which a command does every time.
            warms_up = interface != "cli" and (not case.grows or world.size <= 1000)
            try:
                seconds = measure(prepare, world, case, clock, warms_up)
            except Exception as error:
                # One fault must not cost the rest of a long run.
                yield f"{case.name} ({interface}, {world.size:,}): {error!r:.300}"
                continue
            if seconds is not None:
                times[case][world.size] = seconds
    world.tidy()


def growth(times):
    """The worst factor by which the time rises for ten times the size."""
    steps = pairwise(sorted(times.items()))
    return max(((b / a) ** (1 / math.log10(large / small)) for (small, a), (large, b) in steps), default=0)


def print_report(times, sizes):
    flagged = []
    for interface, by_case in times.items():
        rows = []
        for case, found in by_case.items():
            factor = growth(found)
            is_slow = max(found.values()) > NOTICED_SECONDS
            is_flagged = not case.grows and factor > ALLOWED_AT_TEN_TIMES and is_slow
            flagged += [f"{case.name} ({interface}, {factor:.1f}x)"] * is_flagged
            cells = [duration(found[size]) if size in found else "not run" for size in sizes]
            note = "**GROWS**" if is_flagged else case.grows
            rows.append([case.name, *cells, f"{factor:.1f}x" if factor else "", note])
        print(f"\n## {interface}")
        report(["Operation", *(f"{size:,}" for size in sizes), "At 10x the size", "Why it grows"], rows)
    print("\nWhat reads, returns or rebuilds much of the store is not run at the larger sizes.")
    print("\nNot timed:\n", *(f"- `{name}`: {reason}" for name, reason in NOT_TIMED.items()), sep="\n")
    limits = f"{duration(NOTICED_SECONDS)}, and over {ALLOWED_AT_TEN_TIMES}x at ten times the size"
    print(f"\nShould not grow, but take over {limits}: {len(flagged)}\n")
    print(*(f"- {line}" for line in flagged), sep="\n")


def main():
    chosen = options()
    cases = [case for case in CASES if not chosen.only or case.method in chosen.only]
    clock = time.thread_time if chosen.cpu else time.perf_counter
    times = {interface: defaultdict(dict) for interface in chosen.interfaces}
    failures = []
    with scratch() as folder:
        world = World(folder)
        try:
            require_coverage(world.kg)
            print(f"{machine()}. Median {'CPU ' * chosen.cpu}times, as an agent unless noted.", flush=True)
            for size in chosen.sizes:
                announce(f"growing to {size:,}")
                world.grow(size)
                for interface in chosen.interfaces:
                    announce(f"{interface} at {size:,}")
                    failures += time_all(world, interface, cases, clock, times[interface])
        finally:
            world.kg.close()
            print_report(times, chosen.sizes)
    if failures:
        sys.exit("\n- ".join(["Failed:", *failures]))


if __name__ == "__main__":
    main()
