"""`load` beside Oxigraph's bare bulk loader, and `registry.resolve` beside a bare one-subject query.

Bare Oxigraph loads into a named graph, as graphknow does. Its default graph has half the indexes.
"""

import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import harness
import pyoxigraph as ox

import graphknow

_PER_SUBJECT = 10
_EX = "http://example.org/catalog/"
_XSD = "http://www.w3.org/2001/XMLSchema#"
_WORDS = ("steel", "copper", "valve", "bolt", "pump", "flange", "sensor", "cable", "gasket", "bearing")


def write_catalog(path, triples):
    """Products in no order, each with a class, a label that search must index, values and links."""
    chance, products = random.Random(1), triples // _PER_SUBJECT
    with path.open("w") as file:
        for number in chance.sample(range(products), products):
            label = f"{' '.join(chance.sample(_WORDS, 2))} {number}"
            pairs = [
                f"<http://www.w3.org/1999/02/22-rdf-syntax-ns#type> <{_EX}Class{number % 50}>",
                f'<http://www.w3.org/2000/01/rdf-schema#label> "{label}"@en',
                f'<{_EX}code> "{chance.getrandbits(64):x}"',
                f'<{_EX}stock> "{chance.randrange(10**5)}"^^<{_XSD}integer>',
                f'<{_EX}price> "{chance.randrange(10**5) / 100}"^^<{_XSD}decimal>',
                f'<{_EX}since> "20{chance.randrange(10, 27)}-01-{chance.randrange(10, 29)}"^^<{_XSD}date>',
                f"<{_EX}maker> <{_EX}maker/{chance.randrange(1000)}>",
                *(
                    f"<{_EX}{link}> <{_EX}{chance.randrange(products)}>"
                    for link in ("fits", "replaces", "needs")
                ),
            ]
            file.writelines(f"<{_EX}{number}> {pair} .\n" for pair in pairs)


def _peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _subjects(triples):
    return [f"{_EX}{number}" for number in random.Random(2).choices(range(triples // _PER_SUBJECT), k=3000)]


def bare(file, folder, triples, graph):
    store, graph = ox.Store(folder), graph and ox.NamedNode(graph)
    loading = harness.elapsed(lambda: store.bulk_load(path=file, to_graph=graph))
    peak = _peak_mib()

    def ask(subject):
        assert (
            len(list(store.query(f"SELECT ?p ?o {{ <{subject}> ?p ?o }}", default_graph=graph)))
            == _PER_SUBJECT
        )

    return loading, peak, harness.median_time(ask, _subjects(triples))


def ours(file, folder, triples):
    with graphknow.open(folder) as kg:
        began = time.perf_counter()
        assert kg.load(file, "catalog").added == triples
        stored, stored_peak = time.perf_counter() - began, _peak_mib()
        assert len(kg.query(f"SELECT * {{ <{_EX}0> ?p ?o }}")) == _PER_SUBJECT
        queryable, peak = time.perf_counter() - began, _peak_mib()

        def resolve(subject):
            assert len(kg.registry.resolve(subject)) == 1

        return stored, stored_peak, queryable, peak, harness.median_time(resolve, _subjects(triples))


def in_new_process(measure, *arguments):
    """So that its peak of memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main():
    size, rows = harness.start(__doc__, 2_000_000), []
    for triples in (size // 5 // _PER_SUBJECT * _PER_SUBJECT, size // _PER_SUBJECT * _PER_SUBJECT):
        with harness.scratch() as folder:
            file = folder / "catalog.nt"
            write_catalog(file, triples)
            loading, bare_peak, asking = in_new_process(
                bare, file, folder / "named", triples, "graph:catalog"
            )
            unnamed, _, _ = in_new_process(bare, file, folder / "default", triples, None)
            stored, stored_peak, queryable, peak, resolving = in_new_process(
                ours, file, folder / "kg", triples
            )
        for what, mine, theirs, target, memory in (
            ("load, until on disk", stored, loading, 2, f"{stored_peak:,.0f} / {bare_peak:,.0f}"),
            ("load and first query", queryable, loading, 2, f"{peak:,.0f} / {bare_peak:,.0f}"),
            ("the same, bare in the default graph", queryable, unnamed, 2, ""),
            ("registry.resolve", resolving, asking, 3, ""),
        ):
            times = harness.duration(mine), harness.duration(theirs)
            rows.append(
                (f"{triples:,}", what, *times, harness.verdict(mine / theirs, at_most=target), memory)
            )
    harness.report(("Triples", "What", "graphknow", "Bare Oxigraph", "Ratio", "Peak MiB, ours / bare"), rows)


if __name__ == "__main__":
    main()
