"""Times every public operation through each interface that has it, on one store that grows.

The store mixes plain facts with large and deep ones, Chinese text, a hot subject, one long chain, rival
claims, TTLs, relations, documents, feedback and loaded RDF. A thousand agents have a private graph each.
Their facts, and those that the timed writes add, come on top of the size.

Each interface's table is printed again after each size, so a run that is cut short still gives its figures.
"""

import argparse
import sys
import time
from collections import defaultdict
from importlib import import_module

from harness import announce, duration, machine, report, scratch
from suite import timing
from suite.data import World
from suite.operations import CASES, NOT_TIMED

from graphknow.api.operations import methods

INTERFACES = {"library": "library", "cli": "command_line", "remote": "remote", "mcp": "over_mcp"}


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


def require_coverage():
    if missing := set(methods()) - {case.method for case in CASES} - set(NOT_TIMED):
        sys.exit(f"Not timed: {', '.join(sorted(missing))}. Add each to benchmarks/suite/operations.py.")


def measure(prepare, world, case, interface, clock, earlier):
    """What seems to have grown is timed again, and its best median counts: noise passes, and growth stays."""

    def once():
        return timing.median_time(
            lambda: prepare(case, case.arguments(world)),
            clock,
            is_command=interface == "cli",
            is_flat=not case.grows,
        )

    seconds = once()
    for _ in range(timing.RETRIES if earlier and not case.grows else 0):
        if timing.has_grown({max(earlier): earlier[max(earlier)], world.size: seconds}):
            timing.let_settle()
            seconds = min(seconds, once())
    return seconds


def time_all(world, interface, cases, clock, times):
    """Fills `times`, and yields a line for each operation that failed."""
    with import_module(f"suite.{INTERFACES[interface]}").connect(world) as prepare:
        for case in cases:
            if world.size > (case.cap if interface == "library" else case.cap_elsewhere):
                continue
            try:
                seconds = measure(prepare, world, case, interface, clock, times.get(case))
            except Exception as error:
                # One fault must not cost the rest of a long run.
                failure = f"{case.name} ({interface}, {world.size:,}): {error!r:.300}"
                announce(failure)
                yield failure
                continue
            if seconds is not None:
                times[case][world.size] = seconds
            world.clear_files()


def is_flagged(case, found):
    return not case.grows and timing.has_grown(found)


def print_table(interface, times, sizes):
    rows = []
    for case, found in times.items():
        factor = timing.growth(found)
        cells = [duration(found[size]) if size in found else "not run" for size in sizes]
        slight = f"by under {duration(timing.NOTICED_SECONDS)}" * (factor > timing.ALLOWED_AT_TEN_TIMES)
        note = "**GROWS**" if is_flagged(case, found) else case.grows or slight
        rows.append([case.name, *cells, f"{factor:.1f}x" if factor else "", note])
    print(f"\n## {interface}, up to {sizes[-1]:,}")
    report(["Operation", *(f"{size:,}" for size in sizes), "At 10x the size", "Why it grows"], rows)


def print_summary(times):
    flagged = [
        f"- {case.name} ({interface}, {timing.growth(found):.1f}x)"
        for interface, by_case in times.items()
        for case, found in by_case.items()
        if is_flagged(case, found)
    ]
    print("\nWhat reads, returns or rebuilds much of the store is not run at the larger sizes.")
    print("\nNot timed:\n", *(f"- `{name}`: {reason}" for name, reason in NOT_TIMED.items()), sep="\n")
    limits = f"{timing.ALLOWED_AT_TEN_TIMES}x and {duration(timing.NOTICED_SECONDS)} at ten times the size"
    print(f"\nShould not grow, but rose by over {limits}, in {timing.RETRIES + 1} timings: {len(flagged)}\n")
    print(*flagged, sep="\n", flush=True)


def main():
    chosen = options()
    cases = [case for case in CASES if not chosen.only or case.method in chosen.only]
    clock = time.thread_time if chosen.cpu else time.perf_counter
    times = {interface: defaultdict(dict) for interface in chosen.interfaces}
    failures = []
    with scratch() as folder:
        world = World(folder)
        try:
            require_coverage()
            print(f"{machine()}. Median {'CPU ' * chosen.cpu}times, as an agent unless noted.", flush=True)
            for count, size in enumerate(chosen.sizes, 1):
                announce(f"growing to {size:,}")
                world.grow(size)
                for interface in chosen.interfaces:
                    announce(f"{interface} at {size:,}")
                    try:
                        failures += time_all(world, interface, cases, clock, times[interface])
                    finally:
                        print_table(interface, times[interface], chosen.sizes[:count])
                    world.tidy()
        finally:
            print_summary(times)
            world.kg.close()
    if failures:
        sys.exit("\n- ".join(["Failed:", *failures]))


if __name__ == "__main__":
    main()
