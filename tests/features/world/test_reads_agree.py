"""Whatever happens, in whatever order, `find`, SPARQL, the past and a replay tell the same story."""

import random
from contextlib import suppress

import pytest
from facts import fact, iri

from graphknow import Conflict, Denied, Invalid, NotFound

STATUS = """SELECT ?f ?state ?confidence (COUNT(DISTINCT ?cause) AS ?causes) {
  ?f a gk:Fact ; gk:state ?state ; gk:confidence ?confidence OPTIONAL { ?f gk:taintedBy ?cause }
} GROUP BY ?f ?state ?confidence"""


def story(handle, history):
    found = handle.find(history=history)
    statuses = sorted((each.id, each.state, each.confidence, len(each.tainted_by)) for each in found)
    assert sorted(tuple(row.values()) for row in handle.query(STATUS, history=history)) == statuses
    asserted = {(each.subject, each.payload["object"]["@id"]) for each in found if each.subject}
    links = handle.query("SELECT ?a ?b { ?a :knows ?b }", history=history)
    assert sorted((row["a"], row["b"]) for row in links) == sorted(asserted)
    return statuses


def act(chance, agent, number):
    def earlier():
        return chance.randrange(number + 3)

    options = {"graph": chance.choice([None, None, "private"]), "draft": chance.random() < 0.15}
    fields = {"ttl": chance.choice([None, None, "2d", "50d"]), "confidence": chance.randrange(11) / 10}
    match chance.randrange(9):
        case 0 | 1 | 2:
            agent.add(fact(number, earlier(), earlier(), **fields), **options)
        case 3:
            agent.add(fact(number, earlier(), supersedes=iri(earlier()), **fields), **options)
        case 4 | 5:
            agent.relate(
                chance.choice("xy"), "knows", chance.choice("xy"), fact_id=iri(number), **options, **fields
            )
        case _:
            if own := agent.find(producer=agent.agent):
                chance.choice([agent.retract, agent.publish, agent.reaffirm])(chance.choice(own).id)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_every_read_agrees(kg, clock, seed):
    chance = random.Random(seed)
    agents = [kg.as_agent(name) for name in "abc"]
    memories = []
    for number in range(120):
        with suppress(NotFound, Denied, Conflict, Invalid):
            act(chance, chance.choice(agents), number)
        clock.advance(hours=chance.choice([1, 1, 30, 200]))
        if chance.random() < 0.4:
            reader, history = chance.choice([kg, *agents]), chance.random() < 0.4
            memories.append((reader, clock.now, history, story(reader, history)))
        clock.advance(seconds=1)
    assert len(memories[-1][-1]) > 5
    for reader, time, history, statuses in memories[::5]:
        assert story(reader.at(time), history) == statuses
    assert kg.check().problems == []
