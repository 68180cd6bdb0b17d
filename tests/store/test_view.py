"""The view's rule is the same in Python and in SQL, and nothing else reads records."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from facts import fact, iri, names
from hypothesis import given
from hypothesis import strategies as st

import graphknow
from graphknow import GraphknowError
from graphknow.model.filters import FILTERS, Filter
from graphknow.store import records
from graphknow.store.unfiltered import everything

ACTS = [
    lambda agent, n, graph: agent.add(fact(n), graph),
    lambda agent, n, graph: agent.add(fact(n), graph, draft=True),
    lambda agent, n, graph: agent.add(fact(n, ttl=2), graph),
    lambda agent, n, graph: agent.add(fact(supersedes=[iri(n)]), graph),
    lambda agent, n, graph: agent.put({"@id": "iri://doc/1", "v": n}, graph),
    lambda agent, n, graph: agent.publish(iri(n)),
    lambda agent, n, graph: agent.retract(iri(n)),
    lambda agent, n, graph: agent.graphs.grant("team", "bob"),
]
STEPS = st.tuples(
    st.sampled_from(ACTS),
    st.sampled_from(["ann", "bob"]),
    st.integers(0, 2),
    st.sampled_from([None, "private", "team"]),
    st.sampled_from([None, "plan", "other"]),
)


@pytest.mark.slow
@given(st.lists(STEPS, min_size=3, max_size=20))
def test_the_rule_in_sql_agrees_with_the_rule_in_python(steps):
    now = [1.8e9]
    with graphknow.open(clock=lambda: now[0]) as kg:
        handles = {None: kg, "plan": kg.branch("plan"), "other": kg.branch("other")}
        for name in ("plan", "other"):
            kg.branches.grant(name, "*", "write")
        for act, agent, number, graph, branch in steps:
            now[0] += 1
            with suppress(GraphknowError):
                act(handles[branch].as_agent(agent), number, graph)
        plan = handles["plan"]
        for reader in (kg, kg.as_agent("ann"), kg.as_agent("bob"), plan, plan.as_agent("bob")):
            with reader._caller.read() as present:
                for seq in range(1, present.seq + 1):
                    assert_agreement(present.at(seq, present.now - 3_000_000))


def assert_agreement(view):
    every = list(records.after(everything(view), 0))
    seen = list(filter(view.sees, every))
    expected = {
        "@seen": seen,
        "@listed": filter(view.lists, seen),
        "@published": (each for each in seen if not each.is_draft),
        "@seen AND @unretired": (each for each in seen if not each.standing.retired),
        "@seen AND @live": (each for each in seen if not view.status(each).reason),
    }
    for condition, found in expected.items():
        rows = view.execute(f"SELECT seq FROM records r WHERE {condition} ORDER BY seq")
        assert [seq for (seq,) in rows] == [each.seq for each in found], condition
    assert [each.seq for each in records.after(view, 0)] == [each.seq for each in seen]


def test_only_the_view_spells_out_what_is_retired_and_only_the_store_reads_the_records_table():
    root = Path(graphknow.__file__).parent

    def files_with(pattern):
        return {file.relative_to(root) for file in root.rglob("*.py") if re.search(pattern, file.read_text())}

    assert {file.name for file in files_with(r"retired\}? IS NULL")} == {"view.py"}
    assert {file.parts[0] for file in files_with(r"(FROM|JOIN) records\b")} == {"store"}


def test_a_new_filter_takes_one_entry(kg, monkeypatch):
    entry = Filter(
        "From this kind of source.", lambda record, _, kind: record.detail.get("source_kind") == kind
    )
    monkeypatch.setitem(FILTERS, "source_kind", entry)
    with kg.subscribe(source_kind="official", timeout=0) as changes:
        kg.add_many([fact("a", provenance={"source_kind": "official"}, tags=["quota"]), fact(tags=["quota"])])
        assert names(change.fact for change in changes) == ["a"]
    assert (
        names(kg.find(source_kind="official")) == names(kg.search("quota", source_kind="official")) == ["a"]
    )
