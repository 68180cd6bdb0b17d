"""Whole-store reads beside the time to load the facts, and how long large changes hold up other writers."""

import time
from datetime import UTC, datetime, timedelta

from harness import SUBJECTS, announce, duration, fact, fact_id, report, scratch, start, verdict

import graphknow
from graphknow.store.write_lock import WriteLock

# One fact in this many contradicts the one before it.
DISPUTED = 50
# And one in this many has the name that is forgotten.
MENTIONED = 1000
OTHER_SCHEMA = {"x-exclusive": ["growth"], "x-key": ["sku"]}


def forecast(number, size):
    """A fifth of them derive from the first two, and another fifth expire."""
    made = fact(number)
    made["payload"]["sku"] = f"SKU-{number - (number % DISPUTED == DISPUTED - 1)}"
    if 1 < number <= size // 5 + 1:
        made["provenance"]["source_fact_ids"] = [fact_id(1)]
    elif number == 1:
        made["provenance"]["source_fact_ids"] = [fact_id(0)]
    elif number >= size - size // 5:
        made["ttl"] = "3650d"
    if number % MENTIONED == MENTIONED // 2:
        made["payload"]["method"] = "asked Ann Lee"
    return made


def longest_hold(call):
    """The seconds that the call takes, and the longest that it holds the write lock at a time."""
    holds, acquire, release = [0.0], WriteLock.acquire, WriteLock.release

    def timed_acquire(lock):
        acquire(lock)
        holds.append(-clock())

    def timed_release(lock):
        holds[-1] += clock()
        release(lock)

    WriteLock.acquire, WriteLock.release = timed_acquire, timed_release
    try:
        began = clock()
        call()
        return clock() - began, max(holds)
    finally:
        WriteLock.acquire, WriteLock.release = acquire, release


clock = time.perf_counter


def held_for(seconds):
    return duration(seconds) + ("" if seconds <= 1 else " (MISSES 1 s)")


def main():
    size, ahead = start(__doc__, 100_000), timedelta()
    with scratch() as folder, graphknow.open(folder / "kg", clock=lambda: datetime.now(UTC) + ahead) as kg:
        kg.schemas.add("forecast", {"x-exclusive": ["units"], "x-key": ["sku"]})
        announce("Loading")
        # An iterator lets go of the list once it is used up.
        given = iter([forecast(number, size) for number in range(size)])
        load, held = longest_hold(lambda: kg.add_many(given))
        reads = {"conflicts.list": kg.conflicts.list, "health": kg.health, "calibrate": kg.calibrate}
        reads["duplicates"] = kg.duplicates
        times = {name: longest_hold(call)[0] for name, call in reads.items()}
        rows = [(name, duration(took), verdict(took / load, at_most=0.05)) for name, took in times.items()]
        report(("Read", "Time", f"Beside loading, {duration(load)}"), rows)

        rows = [(f"add_many, {size:,} facts", duration(load), held_for(held))]

        def change(name, call):
            took, held = longest_hold(call)
            rows.append((name, duration(took), held_for(held)))

        change("validate", kg.validate)
        change("check", kg.check)
        change(f"retract, {size // 5:,} descendants", lambda: kg.retract(fact_id(0)))
        change(f"reaffirm, {size // 5:,} descendants", lambda: kg.reaffirm(fact_id(1)))
        change(f"conflicts.resolve, {size // DISPUTED:,} conflicts", kg.conflicts.resolve)
        change("erase, one fact", lambda: kg.erase(fact_id(size // 2)))
        change(f"forget, a name in {size // MENTIONED:,} facts", lambda: kg.forget("Ann Lee"))
        change(f"forget, the subject of {size // SUBJECTS:,}", lambda: kg.forget("warehouse-123"))
        ahead = timedelta(days=4000)
        before = _megabytes(folder)
        change(f"prune, {size // 5:,} expired", lambda: kg.prune("30d"))
        after = _megabytes(folder)
        change("schemas.add, another exclusive field", lambda: kg.schemas.add("forecast", OTHER_SCHEMA))
        report(("Call", "Time", "Longest hold of the write lock"), rows)
        print(f"\nPruning took the store from {before:,.0f} to {after:,.0f} MB.")


def _megabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


if __name__ == "__main__":
    main()
