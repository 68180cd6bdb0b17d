"""`review`, and the notes of merges."""

import pytest
from browsing import note

from graphknow import Denied

A, B, C = (f"iri://fact/{name}" for name in "abc")


class Seen(Exception):
    pass


def preview(kg, write):
    def stop(seen):
        raise Seen(seen)

    with pytest.raises(Seen) as stopped:
        kg.review(write, stop)
    return stopped.value.args[0]


@pytest.fixture
def chain(kg):
    kg.as_agent("ann").add_many([note(A), note(B, A), note(C, B)])
    return kg


@pytest.mark.local_only
def test_a_check_that_raises_leaves_the_store_as_it_was(kg, chain):
    before = kg.log()
    seen = preview(kg, lambda kg: kg.retract(A, "wrong"))
    assert [each.id for each in seen.tainted] == [B, C]
    assert [(old.reason, new.reason) for old, new in seen.changes] == [
        (None, "retracted"),
        *[(None, None)] * 2,
    ]
    assert [(each.action, each.id, each.text) for each in seen.entries] == [("retracted", A, "wrong")]
    assert preview(kg, lambda kg: kg.entities.merge("x", into="y")).entries[0].action == "merged the name"
    assert kg.log() == before and not kg.get(C).tainted and not kg.entities.get("y").aliases

    shown = []
    assert kg.review(lambda kg: kg.retract(A, "other words"), shown.append).reason == "retracted"
    assert [each.digest for each in shown] == [seen.digest] and kg.get(C).tainted
    kg.review(lambda kg: kg.retract(A), shown.append)
    assert len(shown) == 1

    cleared = preview(kg, lambda kg: kg.reaffirm(B))
    assert [(old.tainted, new.tainted) for old, new in cleared.changes] == [(True, False)] * 2
    assert not cleared.tainted
    with pytest.raises(Denied):
        kg.as_agent("bob").review(lambda kg: kg.reaffirm(B), shown.append)


@pytest.mark.local_only
def test_the_digest_follows_only_what_the_caller_can_see_of_the_write(kg, chain):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")

    def digests():
        writes = (
            lambda kg: kg.retract(A),
            lambda kg: kg.feedback(A, "verified"),
            lambda kg: kg.entities.merge("x", into="y"),
        )
        return [preview(ann, write).digest for write in writes]

    first = digests()
    bob.add(note("iri://fact/hidden", A), "private")
    bob.add(note("iri://fact/apart"))
    assert digests() == first
    bob.add(note("iri://fact/heir", C))
    second = digests()
    assert second[0] != first[0] and second[1:] == first[1:]
    # It does not count, and so moves nothing.
    ann.feedback(A, "verified")
    assert digests()[1] != second[1]


@pytest.mark.local_only
def test_the_preview_of_a_merge_has_all_that_the_diff_has(kg, chain):
    kg.put({"@id": "iri://plan/1", "@type": "Plan", "status": "open"})
    plan = kg.branch("plan")
    plan.add(note("iri://fact/better", supersedes=[A]))
    plan.put({"@id": "iri://plan/1", "@type": "Plan", "status": "done"})
    diff, seen = kg.branches.diff("plan"), preview(kg, lambda kg: kg.branches.merge("plan"))
    assert [new.id for old, new in seen.changes if not old] == [each.id for each in diff.added]
    assert [new.id for _, new in seen.changes if new.reason] == [A, "iri://plan/1"]
    assert [each.id for each in seen.tainted] == [each.id for each in diff.tainted] == [B, C]
    assert kg.branches.diff("plan") == diff and not kg.get(A).reason


def test_merges_and_splits_keep_their_notes(kg):
    kg.entities.merge("acme-inc", into="acme", note="One firm.")
    assert kg.entities.get("acme").aliases == ("iri://entity/acme-inc",)
    kg.entities.split("acme-inc", note="Two after all.")
    kg.add_many([note(id, payload={"text": "same"}) for id in (A, B)])
    kg.merge_duplicates([A, B], keep=A, note="Sent twice.")
    notes = [each.text for each in kg.log() if each.kind.startswith(("entities", "records.retired"))]
    assert notes == ["Sent twice.", "Two after all.", "One firm."]
    kg.as_agent("ann").entities.merge("globex-inc", into="globex", note="Same address.")
    (proposal,) = kg.entities.proposals()
    assert kg.get(proposal.facts[0]).payload["note"] == "Same address."


@pytest.mark.local_only
def test_forget_reaches_the_note_of_a_merge(kg):
    kg.entities.merge("acme-inc", into="acme", note="Says Zelda.")
    kg.entities.merge("globex-inc", into="globex")
    kg.entities.split("globex", note="Zelda again.")
    kg.forget("Zelda")
    assert [each.text[:5] for each in kg.history("acme")] == ["Says "]
    assert not any("zelda" in (each.text or "").lower() for each in kg.log())
    assert kg.entities.get("acme").aliases and kg.check().ok
