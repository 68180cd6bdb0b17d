import json
from datetime import timedelta

import pytest
from leaks import SCHEMA, SHAPE, quota

import graphknow
from graphknow import Conflict, Denied, Invalid, NotFound
from graphknow.errors import Busy
from graphknow.sparql.router import forced

SUPPLY, ORDER, PLAN = "iri://fact/supply", "iri://fact/order", "iri://plan/q3"
NEW = "iri://fact/new"


@pytest.fixture
def ann(kg):
    return kg.as_agent("ann")


@pytest.fixture
def bob(kg):
    """He has said that Acme supplies bolts, and has ordered some on that ground."""
    bob = kg.as_agent("bob")
    bob.relate("acme", "supplies", "bolts", fact_id=SUPPLY)
    bob.add(quota(ORDER, 5, sources=[SUPPLY]))
    return bob


def ids(records):
    return [record.id for record in records]


def test_a_branch_reads_the_live_store_with_its_own_changes(kg, ann, bob):
    plan = ann.branch("no-acme")
    plan.retract(SUPPLY, "What if?")
    plan.relate("globex", "supplies", "bolts", fact_id=NEW)
    bob.relate("initech", "supplies", "bolts")

    suppliers = "SELECT ?s { ?s :supplies entity:bolts } ORDER BY ?s"
    assert [row["s"] for row in plan.query(suppliers)] == ["iri://entity/globex", "iri://entity/initech"]
    assert [row["s"] for row in ann.query(suppliers, timeout=60)] == [
        "iri://entity/acme",
        "iri://entity/initech",
    ]
    assert len(plan.query(suppliers.replace("entity:bolts", "?o"), timeout=60)) == 2
    assert plan.get(ORDER).tainted and not kg.get(ORDER).tainted
    with pytest.raises(NotFound):
        kg.get(NEW)

    diff = ann.branches.diff("no-acme")
    assert (ids(diff.added), ids(diff.retired), ids(diff.tainted)) == ([NEW], [SUPPLY], [ORDER])


def test_a_branch_is_its_creators_until_it_is_granted(kg, ann, bob):
    plan = ann.branch("plan")
    plan.add(quota(NEW, 1))
    plan.add(quota("iri://fact/mine", 2), "private")
    assert bob.branches.list() == []
    with pytest.raises(NotFound):
        bob.branch("plan", create=False)

    ann.branches.grant("plan", "bob")
    his = bob.branch("plan")
    assert ids(his.find(producer="ann")) == ids(bob.branches.diff("plan").added) == [NEW]
    for refused in (
        lambda: his.retract(NEW),
        lambda: bob.branches.drop("plan"),
        lambda: bob.branches.merge("plan"),
    ):
        with pytest.raises(Denied):
            refused()
    ann.branches.grant("plan", "bob", "write")
    assert his.retract(NEW).reason == "retracted"
    ann.branches.revoke("plan", "bob")
    with pytest.raises(NotFound):
        his.find()


def test_each_agent_has_its_own_names(kg, ann, bob):
    ann.branch("plan").add(quota(NEW, 1))
    assert bob.branch("plan").find(producer="ann") == []
    with pytest.raises(Conflict, match="ann/plan or bob/plan"):
        kg.branch("plan")
    assert kg.branch("ann/plan").get(NEW)
    for name in ("", "a b", "ann/", None):
        with pytest.raises(Invalid):
            kg.branches.create(name)
    with pytest.raises(Invalid, match="no branches of its own"):
        ann.branch("plan").branch("deeper")


def test_a_graph_first_written_in_a_branch_is_not_opened_by_a_real_one_of_that_name(ann, bob):
    ann.branch("plan").add(quota(NEW, 1), "deals")
    ann.branches.grant("plan", "bob")
    assert "graph:deals" not in [each.iri for each in ann.graphs.list()]
    bob.add(quota("iri://fact/squat", 1), "deals")
    with pytest.raises(NotFound):
        bob.branch("plan").get(NEW)
    with pytest.raises(Conflict, match="graph:deals"):
        ann.branches.merge("plan")


def test_schemas_and_shapes_gate_its_writes_and_see_its_changes(kg, ann):
    kg.schemas.add("quota", SCHEMA | {"required": ["limit"]})
    kg.shapes.add(text=SHAPE, name="orders")
    plan, order = ann.branch("plan"), {"semantic_type": "order", "payload": {"buyer": {"@id": "entity:acme"}}}
    for fact in (order, {"semantic_type": "quota", "payload": {}}):
        with pytest.raises(Invalid):
            plan.add(fact)
    plan.put({"@id": "entity:acme", "@type": "type:Company"})
    assert plan.add(order)
    with pytest.raises(Invalid):
        ann.add(order)
    assert ann.branches.merge("plan").added and ann.add(order)


REFUSED = {
    "schema": lambda kg: kg.schemas.add("quota", SCHEMA),
    "shape": lambda kg: kg.shapes.add(text=SHAPE, name="orders"),
    "predicate": lambda kg: kg.predicates.add("supplies", exclusive=True),
    "grant": lambda kg: kg.graphs.grant("deals", "bob"),
    "share": lambda kg: kg.as_agent("bob").shares.create(NEW, to="ann"),
    "erase": lambda kg: kg.erase(ORDER),
    "forget": lambda kg: kg.forget("acme"),
    "feedback": lambda kg: kg.feedback(ORDER, "failed"),
    "entities": lambda kg: kg.entities.merge("acme", into="globex"),
    "intent": lambda kg: kg.intend("acme", "checking"),
    "token": lambda kg: kg.tokens.create("ann"),
}


def test_what_would_be_real_is_refused(kg, bob):
    bob.add(quota(NEW, 1), "private")
    plan = kg.branch("plan")
    kg.branches.grant("plan", "bob", "write")
    before = len(kg.log()), len(plan.log())
    for write in REFUSED.values():
        with pytest.raises(Denied, match="outside the branch"):
            write(plan)
    assert (len(kg.log()), len(plan.log())) == before


def test_a_merge_is_one_commit_and_closes_the_branch(kg, bob, clock):
    plan = bob.branch("plan")
    plan.add(quota(NEW, 9, supersedes=[ORDER]))
    plan.put({"@id": PLAN, "status": "open", "dependencies": [NEW]})
    with kg.subscribe(timeout=0) as changes:
        plan.put({"@id": PLAN, "status": "done", "dependencies": [NEW]})
        assert list(changes) == []
    merged_at = clock.advance(hours=1)

    assert ids(bob.branches.merge("plan").retired) == [ORDER]

    assert (kg.get(ORDER).replaced_by, kg.get(PLAN).document["status"]) == (NEW, "done")
    assert kg.at(merged_at - timedelta(seconds=1)).get(ORDER).state == "open"
    assert bob.branches.list() == []
    with pytest.raises(NotFound):
        plan.find()


def test_a_merge_needs_real_permissions(kg, ann, bob):
    plan = ann.branch("plan")
    plan.add(quota(NEW, 1))
    plan.put({"@id": PLAN, "status": "open"})
    plan.retract(SUPPLY)
    with pytest.raises(Denied, match=r"only its producer.*Nothing was merged"):
        ann.branches.merge("plan")
    assert kg.find(producer="ann") == [] and plan.get(NEW)

    kg.branches.merge("plan")

    assert kg.get(SUPPLY).reason == "retracted" and ids(kg.find(producer="ann")) == [PLAN, NEW]


def test_an_agent_cannot_merge_what_another_wrote(ann, bob):
    ann.branches.create("plan")
    ann.branches.grant("plan", "bob", "write")
    bob.branch("plan").add(quota(NEW, 1))
    with pytest.raises(Denied, match="bob has written in the branch"):
        ann.branches.merge("plan")


def test_a_merge_checks_intents_and_rules_afresh(kg, ann, bob):
    bob.intend("acme", "auditing")
    ann.branch("plan").add(quota(NEW, 1))
    with pytest.raises(Busy, match="auditing"):
        ann.branches.merge("plan")
    bob.intents.release("acme")
    kg.shapes.add(text=SHAPE.replace(":buyer", ":limit"), name="late", validate_only=True)
    kg.schemas.add("quota", {"type": "object", "required": ["unit"]})
    with pytest.raises(Invalid, match="unit"):
        ann.branches.merge("plan")
    assert kg.find(producer="ann") == []


def test_a_record_that_changed_meanwhile_is_a_clash(kg, bob):
    bob.put({"@id": PLAN, "status": "open"})
    plan = bob.branch("plan")
    plan.retract(ORDER)
    plan.put({"@id": PLAN, "status": "tried"})
    plan.add(quota(NEW, 1))
    bob.add(quota("iri://fact/later", 6, supersedes=[ORDER]))
    bob.put({"@id": PLAN, "status": "done"})
    bob.add(quota(NEW, 2))

    assert plan.get(PLAN).document["status"] == "tried" and plan.get(NEW).payload["limit"] == 1
    assert [row["s"] for row in plan.query("SELECT ?s { ?plan :status ?s }")] == ["tried"]
    assert sorted(ids(plan.find())) == ["iri://fact/later", NEW, SUPPLY, PLAN]
    assert {clash.id for clash in bob.branches.diff("plan").clashes} == {ORDER, PLAN, NEW}
    with pytest.raises(Conflict, match=f"{ORDER}: it has been superseded"):
        bob.branches.merge("plan")
    assert kg.get(PLAN).document["status"] == "done"


def test_the_same_fact_on_both_sides_is_no_clash(kg, bob):
    bob.branch("plan").add(quota(NEW, 1))
    bob.add(quota(NEW, 1))
    bob.branches.merge("plan")
    assert ids(kg.find(where={"limit": 1})) == [NEW]


def test_retracting_a_winner_brings_back_the_loser_in_the_branch_alone(kg, ann, bob):
    kg.schemas.add("quota", SCHEMA)
    ann.add(quota(NEW, 7, confidence=0.99))
    (conflict,) = kg.conflicts.list()
    kg.conflicts.resolve(conflict.id, winner=NEW)
    plan = ann.branch("plan")
    plan.retract(NEW)

    assert ids(plan.find(type="quota")) == ids(ann.branches.diff("plan").restored) == [ORDER]
    assert plan.add(quota("iri://fact/third", 8)).conflicts == (ORDER,)
    assert ids(kg.find(type="quota")) == [NEW] and len(kg.conflicts.list(status="resolved")) == 1
    ann.branches.merge("plan")
    assert kg.get(ORDER).state == "open"


def test_a_table_is_loaded_again_in_a_branch(kg, tmp_path):
    def load(handle, rows):
        (tmp_path / "stock.csv").write_text("id,units\n" + rows)
        done = handle.add_table(tmp_path / "stock.csv", "stock", key="id")
        return done.added, done.updated, done.unchanged

    assert load(kg, "a,1\nb,2\n") == (2, 0, 0)
    plan = kg.branch("plan")
    assert [load(plan, "a,5\nb,2\n") for _ in range(2)] == [(0, 1, 1), (0, 0, 2)]
    assert load(kg, "a,1\nb,2\n") == (0, 0, 2)
    kg.branches.merge("plan")
    assert load(kg, "a,5\nb,2\n") == (0, 0, 2)


def test_rdf_is_loaded_in_a_branch_but_real_triples_are_not_removed(kg, ann):
    ann.update("INSERT DATA { entity:a :near entity:b }")
    plan = ann.branch("plan")
    plan.update("INSERT DATA { entity:b :near entity:c, entity:d }")
    plan.update("DELETE DATA { entity:b :near entity:d }")
    with pytest.raises(Denied, match="loaded outside"):
        plan.update("DELETE DATA { entity:a :near entity:b }")
    near = "SELECT * { ?a :near ?b }"
    assert (len(plan.query(near)), len(kg.query(near)), kg.branches.diff("plan").triples) == (2, 1, 1)
    kg.branches.merge("plan")
    ann.update("DELETE DATA { entity:b :near entity:c }")
    assert len(kg.query(near)) == 1


def test_drop_discards_it_and_frees_the_name(kg, ann, bob):
    ann.branch("plan").retract(SUPPLY)
    ann.branches.drop("plan")
    assert ann.branch("plan").get(SUPPLY).state == "open" and not ann.branches.diff("plan")


@pytest.mark.local_only
def test_erase_and_forget_reach_into_open_and_dropped_branches(kg, ann, bob):
    for name in ("open", "dropped"):
        plan = ann.branch(name)
        plan.add(quota(NEW, 1, "classified words"))
        plan.relate("grace-hopper", "works_at", "acme")
        plan.add(quota(f"iri://fact/{name}", 2, "Grace Hopper called"))
        plan.retract(ORDER, "confidential reason")
    ann.branches.drop("dropped")

    kg.erase(NEW, ORDER)
    kg.forget("grace-hopper", aliases=["Grace Hopper"])

    stored = b"".join(file.read_bytes() for file in kg.path.rglob("*") if file.is_file()).lower()
    assert not any(word in stored for word in (b"classified", b"hopper", b"confidential"))
    assert ids(ann.branch("open").find(producer="ann")) == ["iri://fact/open"]
    assert kg.check().ok
    assert ids(ann.branches.diff("open").added) == ["iri://fact/open"]


def test_it_survives_a_restart_and_reaches_backups_and_replicas(kg, ann, bob, tmp_path, store_log):
    ann.branch("plan").retract(SUPPLY)
    kg.backup(tmp_path / "backup")
    places = [
        (kg.path, None),
        (tmp_path / "backup", None),
        *[(tmp_path / "replica", store_log)] * bool(store_log),
    ]
    for path, log in places:
        with graphknow.open(path, agent="ann", log=log) as again:
            assert again.branch("plan", create=False).get(ORDER).tainted and not again.get(ORDER).tainted


def test_a_subscriber_in_the_branch_hears_of_both_kinds_of_change(ann, bob):
    plan = ann.branch("plan")
    with plan.subscribe(timeout=0) as changes:
        plan.retract(SUPPLY)
        bob.add(quota(NEW, 1))
        assert [(each.kind, each.fact.id) for each in changes] == [
            ("retracted", SUPPLY),
            ("tainted", ORDER),
            ("added", NEW),
        ]


def test_a_diff_has_json(ann, bob):
    ann.branch("plan").retract(SUPPLY)
    assert json.loads(json.dumps(ann.branches.diff("plan").to_json()))["tainted"][0]["id"] == ORDER


def clashes(kg):
    return {clash.id: clash.cause for clash in kg.branches.diff("plan").clashes}


def test_real_feedback_shows_on_a_fact_that_the_branch_has_cited(kg, ann, bob, clock):
    kg.policy.set(cited_by=1)
    plan = ann.branch("plan")
    plan.add(quota(NEW, 1, sources=[ORDER]))
    before = clock.advance(minutes=1)
    clock.advance(minutes=1)
    ann.feedback(ORDER, "failed")
    assert [each.get(ORDER).confidence for each in (plan.at(before), plan, kg)] == [0.75, 0.65, 0.6]
    ann.add(quota("iri://fact/later", 1, sources=[ORDER]))
    ann.feedback(ORDER, "challenged")
    assert plan.get(ORDER).confidence == kg.get(ORDER).confidence == 0.5
    assert kg.check().ok


def test_a_record_can_be_reaffirmed_on_both_sides(kg, ann, bob):
    bob.add(quota(NEW, 1))
    bob.add(quota(PLAN, 1, sources=[SUPPLY, NEW]))
    plan = bob.branch("plan")
    plan.retract(SUPPLY)
    plan.reaffirm(PLAN)
    bob.retract(NEW)
    assert plan.get(PLAN).tainted
    bob.reaffirm(PLAN)
    assert not plan.get(PLAN).tainted


@pytest.mark.parametrize("reason", ["retracted", "superseded"])
def test_a_loser_that_the_branch_brought_back_can_still_really_fall(kg, ann, bob, reason):
    kg.schemas.add("quota", SCHEMA)
    ann.add(quota(NEW, 7))
    kg.conflicts.resolve(kg.conflicts.list()[0].id, winner=NEW)
    plan = ann.branch("plan")
    plan.retract(NEW)
    if reason == "retracted":
        bob.retract(ORDER)
    else:
        bob.add(quota(PLAN, 6, supersedes=[ORDER]))
    assert plan.get(ORDER).reason == reason and ORDER not in ids(plan.find())
    assert not plan.query(f"ASK {{ <{ORDER}> a gk:Fact }}") and kg.check().ok


@pytest.mark.parametrize(("limit", "cause"), [(7, "won a conflict"), (5, "had a duplicate merged")])
def test_a_retired_record_clashes_once_another_has_really_given_way_to_it(kg, ann, bob, limit, cause):
    kg.schemas.add("quota", SCHEMA)
    ann.add(quota(NEW, limit))
    bob.branch("plan").retract(ORDER)
    assert clashes(bob) == {}
    kg.merge_duplicates()
    for conflict in kg.conflicts.list():
        kg.conflicts.resolve(conflict.id, winner=ORDER)
    assert cause in clashes(bob)[ORDER]


@pytest.mark.parametrize("inside", [True, False])
def test_the_same_fact_on_both_sides_clashes_if_one_side_retracts_it(kg, bob, inside):
    plan = bob.branch("plan")
    plan.add(quota(NEW, 1))
    bob.add(quota(NEW, 1))
    assert bob.branches.diff("plan").retired == []
    (plan if inside else bob).retract(NEW)
    assert list(clashes(bob)) == [NEW]


def test_an_erased_successor_and_a_taken_graph_are_clashes(kg, ann, bob):
    plan = bob.branch("plan")
    plan.add(quota(NEW, 1, supersedes=[ORDER]))
    plan.add(quota(PLAN, 1), "deals")
    kg.erase(NEW)
    ann.add(quota("iri://fact/squat", 1), "deals")
    assert list(clashes(bob)) == list(clashes(kg)) == [NEW, "graph:deals"]


def test_a_merge_keeps_a_facts_time_and_so_does_not_revive_it(kg, ann, clock):
    added = ann.branch("plan").add(quota(NEW, 1, ttl=60))
    clock.advance(hours=1)
    ann.branches.merge("plan")
    assert (kg.get(NEW).timestamp, kg.get(NEW).reason) == (added.timestamp, "expired")


def test_what_the_branch_has_taken_back_does_not_stop_its_merge(kg, ann):
    kg.shapes.add(text=SHAPE, name="orders")
    plan = ann.branch("plan")
    firm = plan.put({"@id": "entity:acme", "@type": "type:Company"})
    order = plan.add({"semantic_type": "order", "payload": {"buyer": {"@id": "entity:acme"}}})
    plan.retract(order.id)
    plan.retract(firm.id)
    plan.add(quota(NEW, 1))
    plan.add(quota(PLAN, 2))
    kg.schemas.add("quota", {"type": "object", "required": ["unit"]})
    plan.retract(NEW)
    with pytest.raises(Invalid, match="unit"):
        ann.branches.merge("plan")
    plan.add(quota(ORDER, 2, supersedes=[PLAN], payload={"unit": "calls"}))
    ann.branches.merge("plan")
    assert ids(kg.find()) == [ORDER]


def test_the_log_tells_only_the_creator_of_other_agents_grants(ann, bob):
    plan = ann.branch("plan")
    for agent in ("bob", "cy"):
        ann.branches.grant("plan", agent)
    granted = [
        [entry.details["agent"] for entry in each.log() if entry.kind == "branches.granted"]
        for each in (plan, bob.branch("plan"))
    ]
    assert granted == [["iri://agent/cy", "iri://agent/bob"], ["iri://agent/bob"]]


def test_a_merge_does_not_clear_the_taint_from_a_source_that_was_corrected_meanwhile(kg, bob):
    bob.put({"@id": PLAN, "status": "wrong"})
    plan = bob.branch("plan")
    plan.add(quota(NEW, 1, sources=[PLAN]))
    bob.retract(PLAN)
    bob.put({"@id": PLAN, "status": "right"})
    assert plan.get(NEW).tainted and list(clashes(bob)) == [NEW]
    plan.reaffirm(NEW)
    bob.branches.merge("plan")
    assert not kg.get(NEW).tainted


def test_a_correction_in_the_branch_taints_what_is_really_written_later(kg, ann, bob):
    ann.put({"@id": PLAN, "status": "wrong"})
    plan = ann.branch("plan")
    plan.retract(PLAN)
    plan.put({"@id": PLAN, "status": "right"})
    bob.add(quota(NEW, 1, sources=[PLAN]))
    assert plan.get(NEW).tainted and not kg.get(NEW).tainted
    assert ids(ann.branches.merge("plan").tainted) == [NEW] and kg.get(NEW).tainted


def test_a_diff_has_the_taint_on_what_first_cites_a_record_after_the_branch_retired_it(ann, bob):
    ann.branch("plan").retract(ORDER)
    bob.add(quota(NEW, 1, sources=[ORDER]))
    bob.add(quota(PLAN, 1, sources=[NEW]))
    assert ids(ann.branches.diff("plan").tainted) == [NEW, PLAN]


def test_the_real_log_tells_the_creator_and_the_operator_of_a_merge(kg, ann, bob):
    for name in ("plan", "other"):
        ann.branches.create(name)
    ann.branches.drop("other")
    kg.branches.merge("plan", "Agreed on Monday.")
    for reader in (kg, ann):
        (entry,) = reader.log(kind="branches")
        assert (entry.action, entry.text) == ("merged the branch", "Agreed on Monday.")
        assert entry.details == {"name": "plan", "creator": "iri://agent/ann"}
    assert bob.log(kind="branches") == []


@pytest.mark.local_only
def test_a_merged_branch_leaves_no_twins_for_the_columns_to_sort_out(kg):
    def counts(handle):
        with forced("columns"):
            return [handle.query("SELECT (COUNT(*) AS ?n) { ?p :limit ?limit }")[0]["n"] for _ in range(2)]

    kg.add(quota(ORDER, 1))
    assert counts(kg) == [1, 1]
    for name in ("merged", "other"):
        kg.branch(name).add(quota(NEW, 2))
    kg.branch("other").add(quota(ORDER, 1), "copies")
    assert (counts(kg), counts(kg.branch("other"))) == ([1, 1], [2, 2])
    kg.branches.merge("merged")
    assert counts(kg) == [2, 2]
    tables = kg._caller.engine.router.columns._tables
    assert [table.unique for known in tables._predicates.values() for table in known.tables.values()] == [
        True
    ]
    kg.add(quota(NEW, 2), "copies")
    assert counts(kg) == [2, 2]


@pytest.mark.local_only
def test_the_operator_exports_the_public_facts_of_a_branch_as_notes(kg, tmp_path):
    plan = kg.as_agent("ann").branch("plan")
    plan.add({"semantic_type": "note", "payload": {"text": "zqpublic"}})
    plan.add({"semantic_type": "note", "payload": {"text": "zqprivate"}}, "private")
    kg.branch("ann/plan").vault.export(tmp_path / "notes")
    text = "".join(file.read_text() for file in (tmp_path / "notes").rglob("*.md"))
    assert "zqpublic" in text and "zqprivate" not in text
    with pytest.raises(Invalid, match="reserved"):
        kg.as_agent("*")
