"""Calibration beside crowd-kit's Dawid-Skene, and what conflicts and decay cost as the store grows.

python benchmarks/belief.py --size 100000
"""

import time
from functools import partial
from statistics import mean, median

import harness
from crowds import CROWDS, accuracy, majority
from harness import duration, elapsed, median_time, report, verdict

import graphknow

SEEDS = (1, 2, 3)
PROBES = 300
DAY = 86_400


def filled(path, facts, schema=None, **options):
    """A store that is opened afresh, so that nothing of the large write goes on in the background."""
    with graphknow.open(path, **options) as kg:
        if schema:
            kg.schemas.add("rate", schema)
        kg.add_many(facts)
    return graphknow.open(path, **options)


def ours(claims):
    """The answers, and the seconds from facts on disk to the value of every belief."""
    facts = (
        {
            "semantic_type": "label",
            "subject": f"iri://question/{question}",
            "payload": {"answer": answer},
            "provenance": {"producer_agent_id": f"agent-{agent}"},
        }
        for question, agent, answer in claims
    )
    with harness.scratch() as folder, filled(folder / "kg", facts) as kg:
        began = time.perf_counter()
        kg.calibrate()
        found = {belief.subject: belief.value for belief in kg.believe("label", "answer")}
        seconds = time.perf_counter() - began
    return {int(subject.rpartition("/")[2]): value for subject, value in found.items()}, seconds


def theirs(claims):
    """The same from a data frame in memory."""
    from crowdkit.aggregation import DawidSkene
    from pandas import DataFrame

    table = DataFrame(claims, columns=["task", "worker", "label"])
    began = time.perf_counter()
    answers = DawidSkene(n_iter=100).fit_predict(table)
    return answers.to_dict(), time.perf_counter() - began


def calibration():
    rows = []
    for name, crowd in CROWDS.items():
        runs = []
        for truth, claims in map(crowd.simulate, SEEDS):
            (own, own_time), (peer, peer_time) = ours(claims), theirs(claims)
            runs.append(
                (*(accuracy(each, truth) for each in (majority(claims), peer, own)), peer_time, own_time)
            )
        *points, peer_times, own_times = zip(*runs, strict=True)
        vote, peer, own = map(mean, points)
        met = "meets" if own > vote and own >= peer - 1 else "MISSES"
        ratio = median(peer_times) / median(own_times)
        speed = verdict(ratio, at_least=2) if len(claims) > 20_000 else f"{ratio:.2f}x"
        times = duration(median(peer_times)), duration(median(own_times))
        rows.append(
            (name, f"{len(claims):,}", f"{vote:.1f}", f"{peer:.1f}", f"{own:.1f} ({met})", *times, speed)
        )
    report(("Crowd", "Claims", "Majority", "crowd-kit", "graphknow", "crowd-kit", "graphknow", "Speed"), rows)


def reading(number, subject="hot", value=None, **more):
    payload = {"limit": number if value is None else value}
    return {"semantic_type": "rate", "subject": subject, "payload": payload, **more}


def window(number):
    return {"valid_from": harness.fact_time(number), "valid_to": harness.fact_time(number + 1)}


SHAPES = {
    "many subjects": lambda n: reading(n, f"api-{n // 2}"),
    "one subject, one value": lambda n: reading(n, value=1),
    "one subject, all rivals": reading,
    "one subject, a time series": lambda n: reading(n, context=window(n)),
    "one subject, all expired": lambda n: reading(n, timestamp=harness.fact_time(n), ttl=60),
}


def adding(size):
    rows = []
    for name, shape in SHAPES.items():
        with harness.scratch() as folder:
            stores = [
                filled(folder / str(at), map(shape, range(count)), {"x-exclusive": fields})
                for at, (count, fields) in enumerate([(1000, []), (1000, ["limit"]), (size, ["limit"])])
            ]
            times = [[elapsed(kg.add, shape(n)) for kg in stores] for n in range(size, size + PROBES)]
            for kg in stores:
                kg.close()
        plain, small, large = map(median, zip(*times, strict=True))
        rows.append((name, *map(duration, (plain, small, large)), verdict(large / small, at_most=1.5)))
    report(("add", "Nothing exclusive", "At 1,000", f"At {size:,}", "Growth"), rows)


def decay(size):
    start, numbers = time.time(), range(0, size, max(size // PROBES, 1))
    clocks = (lambda: start), (lambda: start + 31 * DAY)
    reads = {
        "get": lambda kg, n: kg.get(harness.fact_id(n)),
        "find": lambda kg, n: kg.find(type="forecast", min_confidence=0.5, limit=20),
    }

    def query(kg, n):
        return kg.query(f"SELECT ?c {{ <{harness.fact_id(n)}> gk:confidence ?c }}")

    with harness.scratch() as folder:
        path, figures, first = folder / "kg", {"SPARQL": []}, {}
        with (
            filled(path, map(harness.fact, range(size)), clock=clocks[0]) as fresh,
            graphknow.open(path, clock=clocks[1]) as aged,
        ):
            for name, read in reads.items():
                times = [(elapsed(read, fresh, n), elapsed(read, aged, n)) for n in numbers]
                figures[name], first[name] = list(map(median, zip(*times, strict=True))), times[0][1]
        for clock in clocks:
            with graphknow.open(path, clock=clock) as kg:
                first["SPARQL"] = elapsed(query, kg, 0)
            with graphknow.open(path, clock=clock) as kg:
                figures["SPARQL"].append(median_time(partial(query, kg), numbers))
    rows = [
        (name, *map(duration, (before, first[name], after)), verdict(after / before, at_most=1.5))
        for name, (before, after) in figures.items()
    ]
    report(("When all decay", "Before", "First call", "After", "Growth"), rows)


if __name__ == "__main__":
    facts = harness.start(__doc__, 100_000)
    calibration()
    adding(facts)
    decay(facts)
