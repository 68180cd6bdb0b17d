import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphknow import Invalid, NotFound
from graphknow.formats.passages import LONGEST, passages_in

GUIDE = """Read this first.

# Setup

## Linux

Use apt.

```sh
# not a heading
```

## macOS

Use brew.

Usage
=====

Run it.
"""


def passages(kg):
    return sorted(kg.find(type="passage"), key=lambda each: each.payload["position"])


def texts(kg):
    return [each.payload["text"] for each in passages(kg)]


def counts(added):
    return added.added, added.updated, added.unchanged, added.retracted


def test_passages_follow_the_headings_and_cite_their_file(kg, tmp_path):
    (file := tmp_path / "my guide.md").write_text(GUIDE, encoding="utf-8-sig", newline="\r\n")
    assert counts(kg.add_text(file)) == (4, 0, 0, 0)
    assert [(each.payload.get("heading"), each.payload["text"]) for each in passages(kg)] == [
        (None, "Read this first."),
        ("Setup > Linux", "Use apt.\n\n```sh\n# not a heading\n```"),
        ("Setup > macOS", "Use brew."),
        ("Usage", "Run it."),
    ]
    assert {(each.subject, *each.sources) for each in passages(kg)} == {(file.as_uri(), file.as_uri())}
    assert counts(kg.add_text(str(file))) == (0, 0, 4, 0)


def test_an_edited_document_changes_only_its_edited_passages(kg):
    kg.add_text(text=GUIDE, name="guide")
    before = passages(kg)
    advice = kg.add(
        {"semantic_type": "note", "payload": {}, "provenance": {"source_fact_ids": [before[2].id]}}
    )
    edited = GUIDE.replace("Use brew.", "Get the installer.").replace(
        "## Linux", "## BSD\n\nUse pkg.\n\n## Linux"
    )
    assert counts(kg.add_text(text=edited.removeprefix("Read this first."), name="guide")) == (1, 1, 2, 1)
    assert texts(kg) == ["Use pkg.", before[1].payload["text"], "Get the installer.", "Run it."]
    assert passages(kg)[1].id == before[1].id
    assert kg.get(before[2].id).replaced_by == passages(kg)[2].id
    assert kg.get(advice.id).tainted
    kg.add_text(text=GUIDE, name="guide")
    assert texts(kg) == [each.payload["text"] for each in before]


def test_any_run_of_versions_ends_as_the_last_one(kg):
    for version in ("abcd", "dcba", "axbycz", "aab", "", "baab", "xbyaazb"):
        kg.add_text(text="".join(f"# {each}\n{each}\n" for each in version), name="d")
        assert texts(kg) == list(version)


def test_texts_without_a_name_are_documents_of_their_own(kg):
    assert [kg.add_text(text=text).added for text in ("One.", "Two.", "One.")] == [1, 1, 0]
    assert len({each.subject for each in passages(kg)}) == 2


def test_bad_input_is_refused(kg, tmp_path):
    (latin := tmp_path / "latin.txt").write_bytes(b"caf\xe9")
    for arguments, cause in (({}, "one of the two"), ({"text": 3}, "text"), ({"path": latin}, "UTF-8")):
        with pytest.raises(Invalid, match=cause):
            kg.add_text(**arguments)
    with pytest.raises(NotFound):
        kg.add_text(tmp_path / "absent.md")


def test_front_matter_and_bare_headings_are_kept():
    assert list(passages_in("---\ntitle: A\n---\n# B\n## C\n## D\ntext")) == [
        ("", "---\ntitle: A\n---"),
        ("B > C", "C"),
        ("B > D", "text"),
    ]


@given(st.lists(st.sampled_from(["word ", "A sentence ends. " * 30, "\n", "\n\n", "x" * 700, "句。" * 400])))
def test_long_text_is_cut_and_nothing_is_lost(parts):
    found = [each.text for each in passages_in("".join(parts))]
    assert all(0 < len(each) <= LONGEST for each in found)
    assert "".join("".join(found).split()) == "".join("".join(parts).split())
