"""A branch reads as a copy of the store in which its writes were really made, and leaves no trace outside."""

import re
import shutil
from contextlib import ExitStack, contextmanager, suppress
from random import Random

import pytest
from conftest import Clock
from leak_questions import READS
from leaks import PLAN, QUOTED, QUOTING, RDF_FILE, RIVAL, ROOT, SCHEMA, SECRET, SECRET_GRAPH, Twins, quota
from test_leaks import ask

import graphknow
from graphknow.sparql.router import forced

pytestmark = pytest.mark.slow

AGENTS = ("ann", "bob", "cy", "dee")
# The questions of the leak tests name these.
FIRST_IDS = (ROOT, RIVAL, QUOTING, QUOTED, SECRET)
# A vault's notes are named by the ids of conflicts, which follow from places in the ledger.
NOT_COMPARED = ("branches.", "tokens.", "sparql.head", "vault.export")
QUESTIONS = [
    (method, each) for method, asked in READS.items() if not method.startswith(NOT_COMPARED) for each in asked
]


class Story:
    """Random writes. Each is made by the owner of what it changes, so that a copy can take it too."""

    def __init__(self, seed, folder):
        self.chance, self.folder = Random(seed), folder
        self.unused = list(FIRST_IDS)
        self.count = 0
        # Ids with their owners.
        self.real, self.tried = {}, {}
        self.changed_in_branch = set()

    def new_id(self):
        self.count += 1
        return (
            self.unused.pop(0) if self.unused and self.chance.random() < 0.5 else f"iri://fact/{self.count}"
        )

    def write(self, in_branch, is_late=False):
        """An agent, and its write. A late real one keeps off what the branch has changed or may reward."""
        chance, agent = self.chance, self.chance.choice(AGENTS)
        known = self.real | self.tried if in_branch else self.real
        own = [
            id for id, by in known.items() if by == agent and (in_branch or id not in self.changed_in_branch)
        ]
        citable = own if is_late else list(known)
        sources = chance.sample(citable, min(len(citable), chance.randrange(4)))
        kinds = (
            ["add"] * 3
            + ["relate", "put", "many", "load"]
            + ["supersede", "retract", "publish", "reaffirm"] * 2
        )
        kind, id = chance.choice(kinds), self.new_id()
        if kind in ("supersede", "retract", "publish", "reaffirm"):
            if not own:
                return self.write(in_branch, is_late)
            old = chance.choice(own)
            self.changed_in_branch.update([old] * in_branch)
            if kind != "supersede":
                return agent, lambda kg: getattr(kg, kind)(old)
        (self.tried if in_branch else self.real)[id] = agent
        graph = chance.choice([None] * 5 + ["private", SECRET_GRAPH if agent == "ann" else None])
        limit, subject = chance.choice((7, 50, 100)), chance.choice(("acme", "acme", "globex"))
        if kind == "relate":
            triple = chance.choice((("acme", "located_in", "berlin"), ("acme", "ceo", chance.choice(AGENTS))))
            since = f"{chance.randrange(2018, 2026)}-01-01"
            return agent, lambda kg: kg.relate(
                *triple, fact_id=id, valid_from=since, sources=sources, graph=graph
            )
        if kind == "put" and not (is_late and PLAN in self.changed_in_branch):
            self.changed_in_branch.update([PLAN] * in_branch)
            (self.tried if in_branch else self.real)[PLAN] = "ann"
            cited = [] if is_late else sources
            return "ann", lambda kg: kg.put({"@id": PLAN, "@type": "Plan", "step": id, "dependencies": cited})
        if kind == "many":
            facts = [
                quota(f"{id}/{n}", n, f"calls {n}", subject=f"{id}/firm")
                for n in range(chance.choice((2, 140)))
            ]
            return agent, lambda kg: kg.add_many(facts, graph)
        if kind == "load":
            triples = f"<iri://entity/berlin> <urn:graphknow:field:part_of> <{id}/land> ."
            triples += f'<{id}/land> <http://www.w3.org/2000/01/rdf-schema#label> "Berlin calls" .'

            def load(kg):
                (self.folder / RDF_FILE).write_text(triples)
                kg.load(self.folder / RDF_FILE, graph or "facts")

            return agent, load
        more = {"supersedes": [old]} if kind == "supersede" else {}
        draft = chance.random() < 0.15
        fact = quota(id, limit, sources=sources, subject=subject, **more)
        return agent, lambda kg: kg.add(fact, None if more else graph, draft=draft)


def attempt(handles, agent, write):
    """All the stores take a write, or all refuse it alike."""
    outcomes = set()
    for kg in handles:
        try:
            write(kg.as_agent(agent))
            outcomes.add(None)
        except graphknow.GraphknowError as error:
            outcomes.add(type(error))
    assert len(outcomes) == 1


@contextmanager
def played(folder, seed):
    """The store with the branch, a copy in which all was real, and one that never had the branch."""
    clock, story = Clock(), Story(seed, folder)
    with graphknow.open(folder / "store", clock=clock) as kg:
        kg.schemas.add("quota", SCHEMA)
        kg.predicates.add("ceo", exclusive=True)
        kg.templates.add(text="# Everything.\nSELECT * { GRAPH ?g { ?s ?p ?o } }", name="everything")
    for name in ("copy", "plain"):
        shutil.copytree(folder / "store", folder / name)
    with ExitStack() as stack:
        store, copy, plain = (
            stack.enter_context(graphknow.open(folder / name, clock=clock))
            for name in ("store", "copy", "plain")
        )
        for _ in range(25):
            clock.advance(minutes=1)
            attempt((store, copy, plain), *story.write(False))
        if seed % 2:
            for kg in (store, copy, plain):
                kg.conflicts.resolve()
        branch, other = store.branch("plan"), store.branch("other")
        store.branches.grant("plan", "*", "write")
        moments = []
        for _ in range(30):
            moments.append(clock.advance(minutes=1))
            if story.chance.random() < 0.75:
                attempt((branch, copy), *story.write(True))
            else:
                attempt((store, copy, plain), *story.write(False, is_late=True))
            with suppress(graphknow.GraphknowError):
                other.retract(story.chance.choice(list(story.real)))
                other.add(quota(story.chance.choice(FIRST_IDS), 1, "calls elsewhere"))
        yield store, branch, copy, plain, story.chance.choice(moments)


def without_ledger_numbers(text):
    text = re.sub(r'"seq": \d+|seq=\d+', "", text)
    # A hint lists the producers of a sample, and a branch's records are sampled apart from the real ones.
    text = re.sub(r"The producers are [^\"']*", "", text)
    return re.sub(r"\bconflict:\w+", "conflict", text)


def compare(one, other, chance, past, count):
    twins = Twins(one, other, past)
    for method, question in chance.sample(QUESTIONS, count):
        if method == "log":
            question = question[0], {"kind": "records", **question[1]}
        agent, time = chance.choice((None, *AGENTS[:2])), chance.choice((None, None, past))
        print(agent, time, method, question)
        handles = [kg.as_agent(agent) if agent else kg for kg in (one, other)]
        with forced(chance.choice(("oxigraph", "columns"))):
            answers = [ask(kg.at(time) if time else kg, method, question, None) for kg in handles]
        twins.assert_alike(*map(without_ledger_numbers, answers))


@pytest.mark.parametrize("seed", range(6))
def test_reads_inside_equal_a_copy_and_reads_outside_a_store_without_it(tmp_path, seed):
    with played(tmp_path, seed) as (store, branch, copy, plain, past):
        assert store.branches.diff("plan").added
        compare(branch, copy, Random(seed), past, 200)
        compare(store, plain, Random(-seed), past, 120)
        assert [each.action for each in store.log()] == [each.action for each in plain.log()]
        assert store.check().problems == []


@pytest.mark.parametrize("seed", range(6, 12))
def test_a_merge_gives_what_the_branch_showed(tmp_path, seed):
    def state(kg):
        records = kg.find(history=True, limit=None) + kg.find(state="draft", limit=None)
        standings = {
            (
                each.id,
                each.graph,
                each.producer,
                each.state,
                each.reason,
                each.replaced_by,
                *sorted(each.tainted_by),
            )
            for each in records
        }
        return standings, set(map(str, kg.query("SELECT * { ?s :part_of|:located_in|:ceo|:step ?o }")))

    with played(tmp_path, seed) as (store, branch, _, _, _):
        shown = state(branch)
        store.branches.merge("plan")
        assert state(store) == shown
        assert store.check().problems == []
