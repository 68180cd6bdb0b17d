"""From the call of `add` to a subscriber in another process, beside the time of an `add`."""

import multiprocessing
import statistics
import time

from harness import announce, duration, elapsed, fact, facts, median_time, report, scratch, start, verdict

import graphknow

ADDS = 500
# Long enough for the subscriber to fall asleep again, so that every delivery pays for waking it.
PAUSE = 0.005
IDLE_SECONDS = 5


def now():
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def receive(path, pipe, name, is_async):
    arrivals = []

    async def follow(changes):
        async for _ in changes:
            arrivals.append(now())
            if len(arrivals) == ADDS:
                return

    with graphknow.open(path) as kg, kg.subscribe(type="forecast", name=name) as changes:
        pipe.send("ready")
        if is_async:
            import asyncio

            asyncio.run(follow(changes))
        else:
            arrivals = [now() for _ in zip(range(ADDS), changes, strict=False)]
    pipe.send(arrivals)


def paced_adds(kg, first):
    """When each add began, and how long it took."""
    times = []
    for each in facts(ADDS, first):
        time.sleep(PAUSE)
        times.append((now(), elapsed(kg.add, each)))
    return times


def delivery(kg, first, name, is_async):
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    subscriber = spawn.Process(target=receive, args=(kg.path, theirs, name, is_async))
    subscriber.start()
    theirs.close()
    ours.recv()
    time.sleep(0.2)
    adds = paced_adds(kg, first)
    delays = [arrived - began for arrived, (began, _) in zip(ours.recv(), adds, strict=True)]
    subscriber.join()
    return statistics.median(took for _, took in adds), delays


def catching_up(kg, name):
    began = now()
    count = sum(1 for _ in kg.subscribe(name=name, after="start", timeout=0))
    return (now() - began) / count


def idle_share(kg):
    began = time.process_time()
    list(kg.subscribe(timeout=IDLE_SECONDS))
    return (time.process_time() - began) / IDLE_SECONDS


def main():
    size = start(__doc__, 100_000)
    with scratch() as folder:
        announce("Filling the store")
        with graphknow.open(folder / "kg") as kg:
            kg.add_many(map(fact, range(size)))
        with graphknow.open(folder / "kg") as kg:
            # Adds in a row are faster than paced ones, and so the stricter yardstick.
            add = median_time(kg.add, facts(ADDS, size))
            paced = statistics.median(took for _, took in paced_adds(kg, size + ADDS))
            rows = [("nobody", duration(paced), "", "", "")]
            kinds = [("plain", None, False), ("named", "worker", False), ("async", None, True)]
            for number, (label, name, is_async) in enumerate(kinds, 2):
                announce(f"Delivering to a subscriber ({label})")
                took, delays = delivery(kg, size + number * ADDS, name, is_async)
                median, slow = statistics.median(delays), statistics.quantiles(delays, n=100)[-1]
                rows.append((label, *map(duration, (took, median, slow)), verdict(median / add, at_most=10)))
            report(
                ("listening", "paced add", "delivery", "99th percentile", f"to an add ({duration(add)})"),
                rows,
            )
            announce("Catching up, and idling")
            rows = [
                ("catching up, a change", duration(catching_up(kg, None))),
                ("the same with a name", duration(catching_up(kg, "replay"))),
                ("idle, of one core", f"{idle_share(kg):.3%}"),
            ]
            report(("subscriber", "cost"), rows)


if __name__ == "__main__":
    main()
