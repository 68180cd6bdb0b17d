"""Each check of `health` can fail, pass, and say that it could not be made."""

import pytest
from claims import EXCLUSIVE, limit, remark
from cli_runner import invoke

import graphknow


def sound(number, by="a", **more):
    return limit(
        number, by, **{"subject": f"api-{number}", "confidence": 0.9, "sources": ["urn:docs"], **more}
    )


@pytest.fixture
def kg(kg):
    kg.schemas.add("rate", EXCLUSIVE | {"x-interval": "100d"})
    kg.registry.register("urn:docs", "wiki")
    kg.add_many([*map(sound, range(9)), sound(0, "b")])
    kg.retract(kg.find(producer="b")[0].id)
    return kg


def failing(kg):
    return {check.name: check.value for check in kg.health().failing}


def check(kg, name):
    (found,) = (each for each in kg.health().checks if each.name == name)
    return found


def test_an_empty_store_is_unchecked_and_not_green():
    with graphknow.open() as kg:
        assert {(each.status, each.value) for each in kg.health().checks} == {("unchecked", None)}


def test_a_sound_store(kg):
    assert {each.name for each in kg.health().checks if each.status != "ok"} == {"source_conflicts"}
    assert kg.health().ok


def test_duplicates(kg):
    copy = kg.add(sound(3, "b"))
    assert failing(kg) == {"duplicates": 0.1}
    assert (check(kg, "duplicates").offenders, check(kg, "source_conflicts").value) == ([copy.id], 0)


def test_contradictions_end_when_they_are_resolved(kg):
    kg.add(sound(99, "b", subject="api-3", kind="official"))
    assert failing(kg) == {"contradictions": 0.2, "source_conflicts": 1}
    kg.conflicts.resolve()
    assert failing(kg) == {}


def test_without_a_declaration_contradictions_are_unchecked(kg):
    kg.schemas.remove("rate")
    kg.add(sound(99, "b", subject="api-3"))
    assert (check(kg, "contradictions").status, failing(kg)) == ("unchecked", {"source_conflicts": 1})
    kg.add(remark(refutes=[kg.find(subject="api-1")[0].id]))
    assert check(kg, "contradictions").value == pytest.approx(2 / 11)


def test_confidence_counts_the_facts_that_state_one(kg):
    kg.add_many(sound(n, confidence=None) for n in range(10, 40))
    assert check(kg, "confidence").value == 0.9
    kg.add_many(sound(n, confidence=0.1) for n in range(40, 43))
    assert (failing(kg), len(check(kg, "confidence").offenders)) == ({"confidence": 0.7}, 3)


def test_isolated(kg):
    alone = [kg.add(sound(n, sources=[])).id for n in range(10, 16)]
    assert failing(kg) == {"isolated": 0.4}
    kg.add(remark(supports=[alone[0]]))
    kg.add(remark(payload={"about": [{"@id": "api-11"}]}))
    kg.add(remark(subject="api-12"))
    assert check(kg, "isolated").offenders == alone[3:]


def test_touched(kg, clock):
    clock.advance(days=30)
    assert failing(kg) == {"touched": 0}
    first, second, *_ = kg.find()
    kg.as_agent("b").feedback(first.id, "failed")
    kg.add(sound(10, sources=[second.id]))
    assert failing(kg) == {"touched": 0.3}


def test_an_upstream_rename_shows(kg):
    renamed = kg.add(sound(10) | {"payload": {"limit": None, "max": {"calls": 10}}})
    lines = {each.field: each for each in kg.health().failing}
    assert {field: each.value for field, each in lines.items()} == {"limit": 0.1, "max.calls": 0.9}
    assert (lines["limit"].type, lines["limit"].offenders) == (renamed.type, [renamed.id])


def test_silence(kg, clock):
    def silent():
        return [each.producer for each in kg.health().failing if each.name == "silent"]

    clock.advance(days=200)
    assert silent() == []
    clock.advance(seconds=1)
    assert silent() == [None, "iri://agent/a", "iri://agent/b"]
    kg.add(sound(10, ttl=1))
    clock.advance(seconds=5)
    assert silent() == ["iri://agent/b"]


def test_what_is_private_leaves_no_trace(kg, clock):
    clock.advance(days=300)
    reader = kg.as_agent("reader")
    before = reader.health()
    hidden = [sound(3, "c"), sound(5, "c", subject="api-1", sources=[kg.find()[0].id]), remark()]
    kg.as_agent("c").add_many(hidden, "private")
    kg.as_agent("c").add_many(hidden, draft=True)
    assert reader.health() == before != kg.health()


def test_each_red_line_names_a_command_that_lists_its_offenders(tmp_path):
    store = tmp_path / "kg"
    with graphknow.open(store, clock=lambda: 1e9) as kg:
        kg.schemas.add("rate", EXCLUSIVE | {"x-interval": "1d"})
        assert invoke("health", "--strict", store=store).code == 0
        kg.add_many([limit(1, "a", confidence=0.1), limit(1, "a"), limit(2, "b", payload={"new": 1})])
        kg.add_many([remark(payload={"n": n}) for n in range(3)])
    report = invoke("health", store=store)
    assert (report.code, invoke("health", "--strict", store=store).code) == (0, 1)
    assert max(map(len, report.out.splitlines())) <= 80
    red = [each for each in invoke("health", "--json", store=store).json["checks"] if each["command"]]
    assert len({each["name"] for each in red}) == 8
    for command in {each["command"] for each in red}:
        listed = invoke(*command.split()[1:], store=store)
        assert command in report.out
        assert any(mark in listed.out for mark in ("urn:uuid:", "conflict:", "agent:a")), command


def test_documents_that_state_a_confidence_count(kg, clock):
    kg.put({"@id": "urn:doc:1", "@type": "Note", "confidence": 0.2})
    kg.put({"@id": "urn:doc:2", "@type": "Note"})
    assert (check(kg, "confidence").value, check(kg, "confidence").offenders) == (0.83, ["urn:doc:1"])
    clock.advance(days=31)
    assert len(check(kg, "touched").offenders) == 10


def test_a_source_is_missing_until_the_caller_can_read_it(kg):
    ann, sources = kg.as_agent("ann"), ["urn:gone", "urn:private", "urn:erased", "urn:old", "urn:loaded"]
    kg.as_agent("bob").add(remark(fact_id="urn:private"), "private")
    kg.add_many(remark(fact_id=id) for id in ("urn:erased", "urn:old"))
    kg.put({"@id": "urn:dataset", "@type": "Dataset", "part": {"@id": "urn:loaded", "name": "Sales"}})
    citing = [kg.add(sound(20 + at, sources=[id])).id for at, id in enumerate(sources)]
    kg.erase("urn:erased")
    kg.retract("urn:old")
    assert check(ann, "missing_sources").offenders == citing[:3]
    assert check(kg, "missing_sources").offenders == [citing[0], citing[2]]
    assert failing(ann)["missing_sources"] == pytest.approx(3 / 14)


def test_one_check_comes_with_all_its_offenders(kg):
    ids = [kg.add(sound(20 + at, sources=["urn:gone"])).id for at in range(12)]
    (line,) = kg.health("missing_sources").to_json()["checks"]
    assert (line["offenders"], line["count"], line["examples"]) == (ids, 12, ids[:10])
    with pytest.raises(graphknow.Invalid, match="not one of duplicates"):
        kg.health("typo")
