import codecs
import os
from datetime import UTC, date, datetime
from itertools import product

import pytest
from cli_runner import invoke, ok
from hypothesis import given
from hypothesis import strategies as st

import graphknow
from graphknow import IRI, Conflict, Denied, Invalid, NotFound
from graphknow.features.vault.notes import Converter, read_note
from graphknow.formats.wikilinks import Resolver
from graphknow.jsonld.terms import FIELDS
from graphknow.model.context import CONTEXT, FACT_TERMS
from graphknow.model.envelope import ENVELOPE_KEYS

NOTE = "iri://note/"


class Vault:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True)

    def __setitem__(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())

    def __fspath__(self):
        return str(self.root)


@pytest.fixture
def vault(tmp_path):
    return Vault(tmp_path / "Notes")


def values(kg, name, field):
    rows = kg.query(f"SELECT ?value {{ ?note :{field} ?value }}", {"note": IRI(NOTE + name)})
    return {row["value"] for row in rows}


def links(kg, name, field="links"):
    return {iri.removeprefix(NOTE) for iri in values(kg, name, field)}


def counts(loaded):
    return {key: n for key, n in loaded.to_json().items() if n and key not in ("notes", "problems")}


def test_a_real_vault_loads_whole_and_lists_backlinks(kg, shared):
    folder = shared / "data/obsidian-vault"
    loaded = kg.vault.load(folder)
    assert (loaded.added, loaded.problems, len(kg.find(type="Note"))) == (103, [], 103)
    rows = kg.query("SELECT ?file { [] :links <iri://note/References/Kevin%20Kelly> ; :file ?file }")
    texts = {file.relative_to(folder).as_posix(): file.read_text("utf-8") for file in folder.rglob("*.md")}
    expected = {path for path, text in texts.items() if "[[Kevin Kelly]]" in text}
    assert {row["file"] for row in rows} == expected != set()
    assert kg.search("omakase")[0].id == NOTE + "Clippings/In%20good%20hands"
    assert counts(kg.vault.load(folder)) == {"unchanged": 103}


def test_front_matter_becomes_typed_fields(kg, vault):
    vault["Books/Dune.md"] = (
        "---\nyear: 1965\nrating: 4.5\nread: true\ncountry: no\nzip: 01234\nstart: 12:30\nempty:\n"
        "day: 2023-09-12\nseen: 2023-09-12T10:30\ntags: [sf, '#classic']\nshelf: {row: 2}\n---\n"
        "# Dune\nSpice #desert/hot, not #1 or a#b or `#code`"
    )
    kg.vault.load(vault)
    expected = {
        "year": {1965},
        "rating": {4.5},
        "read": {True},
        "country": {"no"},
        "zip": {"01234"},
        "start": {"12:30"},
        "empty": set(),
        "day": {date(2023, 9, 12)},
        "seen": {datetime(2023, 9, 12, 10, 30, tzinfo=UTC)},
        "tags": {"sf", "classic", "desert/hot"},
        "shelf/:row": {2},
        "folder": {"Books"},
        "title": {"Dune"},
    }
    assert {field: values(kg, "Books/Dune", field) for field in expected} == expected
    (note,) = kg.find(tag="classic", where={"year": 1965, "day": "2023-09-12"})
    assert note.payload["body"].startswith("# Dune\n")


def test_every_form_of_link_is_followed_but_none_in_code(kg, vault):
    for name in (
        "Plain",
        "Shown",
        "Heading",
        "Embedded",
        "Cell",
        "Markdown link",
        "deep/Far",
        "a/Twin",
        "b/Twin",
    ):
        vault[f"{name}.md"] = "x"
    vault["Real.md"] = "---\naliases: [Nickname]\n---"
    vault["img/pic.png"] = b"\x89PNG"
    vault["b/Source.md"] = (
        '---\nauthor: "[[Ann]]"\nbare: [[Bob]]\nnote: met [[Cy]] there\n---\n'
        "[[plain]] [[Shown|as this]] [[Heading#Part]] ![[Embedded#^block]] ![[pic.png|200]] [[#Own]]\n"
        "[[Far]] [[Twin]] [[Nickname]] [[Not yet]] [a](Markdown%20link.md) [out](https://example.org)\n\n"
        "| [[Cell\\|text]] |\n\n`[[Inline]]` \\[\\[Escaped]]\n\n```\n[[Fenced]]\n```\n\n    [[Indented]]\n"
    )
    kg.vault.load(vault)
    assert links(kg, "b/Source") == {
        *("Ann", "Bob", "Cy", "Plain", "Shown", "Heading", "Embedded", "img/pic.png", "deep/Far"),
        *("b/Twin", "Real", "Not%20yet", "Markdown%20link", "Cell"),
    }
    assert links(kg, "b/Source", "embeds") == {"Embedded", "img/pic.png"}
    assert links(kg, "b/Source", "author") == {"Ann"}

    vault["later/Not yet.md"] = "here now"
    assert counts(kg.vault.load(vault)) == {"added": 1, "changed": 1, "unchanged": 10}
    assert "later/Not%20yet" in links(kg, "b/Source")


def test_keys_that_mean_something_to_the_store_are_kept_apart(kg, vault):
    vault["a.md"] = (
        "---\nbody: strong\nfront_body: x\n'@id': 'iri://other'\n'gk:state': confirmed\nsubject: 'Re: hi'\n"
        "dependencies: [milk, eggs]\nassignee: '[[Ann]]'\nx: {'@context': 'https://example.org'}\n---\ntext"
    )
    assert kg.vault.load(vault).problems == []
    note = kg.get(NOTE + "a").payload
    assert (note["body"], note["front_front_body"], note["front_subject"]) == ("text", "strong", "Re: hi")
    assert (note["front_dependencies"], links(kg, "a", "assignee")) == (["milk", "eggs"], {"Ann"})


def test_loading_again_picks_up_edits_renames_and_deletions_only(kg, vault):
    for name in ("same", "edited", "moved", "deleted"):
        vault[f"{name}.md"] = f"about {name}"
    kg.vault.load(vault)
    kg.put({"@id": NOTE + "by-hand", "@type": "Note"})
    for name in ("moved", "deleted"):
        sources = {"source_fact_ids": [NOTE + name]}
        kg.add({"fact_id": f"iri://f/{name}", "semantic_type": "t", "payload": {}, "provenance": sources})
    same = kg.get(NOTE + "same")
    vault["edited.md"] = "new words"
    (vault.root / "moved.md").rename(vault.root / "there.md")
    (vault.root / "deleted.md").unlink()
    assert counts(kg.vault.load(vault)) == {"changed": 1, "renamed": 1, "removed": 1, "unchanged": 1}
    assert {note.id.removeprefix(NOTE) for note in kg.find(type="Note")} == {
        "same",
        "edited",
        "there",
        "by-hand",
    }
    assert (kg.get(NOTE + "same"), kg.get(NOTE + "moved").replaced_by) == (same, NOTE + "there")
    assert (kg.get("iri://f/moved").tainted, kg.get("iri://f/deleted").tainted) == (False, True)

    (vault.root / "there.md").rename(vault.root / "moved.md")
    vault["deleted.md"] = "about deleted"
    assert counts(kg.vault.load(vault)) == {"added": 1, "renamed": 1, "unchanged": 2}
    assert (kg.get(NOTE + "moved").state, kg.get("iri://f/deleted").tainted) == ("open", False)
    (vault.root / "moved.md").unlink()
    kg.vault.load(vault)
    assert kg.get("iri://f/moved").tainted


def test_confidence_status_or_author_puts_a_note_in_the_life_cycle(kg, vault):
    notes = {
        "sure": "confidence: 0.8",
        "signed": "author: Ann",
        "plain": "author: []",
        "old": "status: Deprecated",
    }
    for name, line in (notes | {"vague": "confidence: high"}).items():
        vault[f"{name}.md"] = f"---\n{line}\n---\n"
    assert [problem.file for problem in kg.vault.load(vault).problems] == ["vague.md"]
    assert [kg.get(NOTE + name).confidence for name in notes] == [0.8, 0.5, None, 0.5]
    kg.as_agent("bob").feedback(NOTE + "sure", "verified")
    assert counts(kg.vault.load(vault)) == {"unchanged": 5}
    assert [kg.get(NOTE + name).state for name in notes] == ["confirmed", "open", "open", "deprecated"]
    vault["old.md"] = "---\nstatus: current\n---\n"
    kg.vault.load(vault)
    assert kg.get(NOTE + "old").state == "open"


BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{before}'] * 8)}]\n"
    for before, name in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "cause"),
    [
        ("a: 1\nb: [unclosed\n", "line 4"),
        ("a: 1\na: 2\n", "twice"),
        ("just a sentence\n", "name: value"),
        ('a: "\\ud800"\n', "front matter"),
        (BOMB, "values"),
        ("a: " + "[" * 5000 + "\n", "front matter"),
    ],
    ids=range(6),
)
def test_broken_front_matter_is_loaded_as_text_and_reported(kg, vault, head, cause):
    vault["a.md"] = text = f"---\n{head}---\nsee [[b]]"
    (problem,) = kg.vault.load(vault).problems
    assert (problem.file, problem.loaded, cause in problem.cause) == ("a.md", True, True)
    assert (values(kg, "a", "body"), links(kg, "a")) == ({text}, {"b"})


def test_front_matter_that_never_closes_is_reported_and_a_rule_is_not(kg, vault):
    vault["open.md"], vault["rule.md"] = "---\nyear: 1\ntext", "---\ntext"
    assert [problem.file for problem in kg.vault.load(vault).problems] == ["open.md"]


def test_files_as_people_save_them_give_the_same_note(kg, vault):
    text = "---\nyear: 1\n---\nline [[Café]]\nnext"
    vault["clean.md"] = text
    vault["Cafe\u0301.MD"] = codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()
    vault[".trash/gone.md"] = text
    assert counts(kg.vault.load(vault)) == {"added": 2}
    clean, other = (kg.get(NOTE + name).payload for name in ("clean", "Café"))
    assert [other[key] for key in ("year", "body", "links")] == [1, clean["body"], [{"@id": NOTE + "Café"}]]


@pytest.mark.slow
def test_the_locale_changes_no_name(kg, vault, tmp_path):
    vault["限频.md"] = "x"
    kg.vault.load(vault)
    kg.add({"semantic_type": "memo", "payload": {"text": "限频"}})
    ascii = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "1 unchanged" in ok("vault", "load", vault.root, store=kg.path, env=ascii).out
    ok("vault", "export", tmp_path / "out", store=kg.path, env=ascii)
    assert len(list(tmp_path.rglob("限频 *.md"))) == 1


def test_notes_in_the_life_cycle_count_in_health(kg, vault):
    vault["a.md"], vault["plain.md"] = "---\nconfidence: 0.2\n---\n", "x"
    kg.vault.load(vault)
    (confidence,) = (check for check in kg.health().checks if check.name == "confidence")
    assert confidence.value == 0.2


def test_a_file_that_cannot_be_read_is_reported_and_its_note_stays(kg, vault, tmp_path):
    vault["latin.md"] = vault["erased.md"] = "café"
    kg.vault.load(vault)
    kg.erase(NOTE + "erased")
    vault["latin.md"] = "café".encode("latin-1")
    vault["long.md"] = "x" * 2_000_001
    (tmp_path / "outside.txt").write_text("not a note")
    (vault.root / "link.md").symlink_to(tmp_path / "outside.txt")
    (vault.root / "loop").symlink_to(vault.root)
    os.mkfifo(vault.root / "pipe.md")
    result = invoke("vault", "load", vault.root, "--json", store=kg.path)
    files = ["erased.md", "latin.md", "link.md", "long.md", "loop/", "pipe.md"]
    assert (result.code, [problem["file"] for problem in result.json["problems"]]) == (1, files)
    assert "latin.md: not loaded: not UTF-8" in result.err
    assert [note.payload["body"] for note in kg.find()] == ["café"]


def test_vaults_leave_each_others_notes_alone(kg, vault, tmp_path):
    other = Vault(tmp_path / "Work")
    vault["a.md"], other["b.md"] = "one", "two"
    kg.vault.load(vault)
    assert counts(kg.vault.load(other)) == {"added": 1}
    other["a.md"] = "three"
    with pytest.raises(Conflict, match=r"a\.md: .* 'Notes'"):
        kg.vault.load(other)
    assert counts(kg.vault.load(other, graph="work")) == {"added": 2}
    moved = vault.root.rename(tmp_path / "Moved")
    assert counts(kg.vault.load(moved, name="Notes")) == {"unchanged": 1}


def test_an_agent_changes_only_its_own_notes(kg, vault):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    vault["a.md"] = "secret"
    ann.vault.load(vault, graph="private")
    assert bob.search("secret") == []
    assert counts(ann.vault.load(vault, graph="facts")) == {"added": 1}
    (vault.root / "a.md").rename(vault.root / "b.md")
    with pytest.raises(Denied):
        bob.vault.load(vault)
    assert [note.id for note in bob.find()] == [NOTE + "a"]


def test_a_wrong_folder_is_named_and_removes_nothing(kg, vault):
    vault["a.md"] = "x"
    kg.vault.load(vault)
    for wrong, error in [(vault.root / "no/Notes", NotFound), (vault.root / "a.md", Invalid), (3, Invalid)]:
        with pytest.raises(error):
            kg.vault.load(wrong)
    assert invoke("vault", "load", vault.root, store=kg.path).out.startswith("1 note: 0 added")


PIECES = [
    *"[]|#!`\\\n :-/.{}&*'\"é%@",
    "[[",
    "]]",
    "---\n",
    "a",
    "tags: ",
    "subject: ",
    "confidence: ",
    "](",
    "../",
]


@pytest.fixture(scope="module")
def store():
    with graphknow.open() as kg:
        yield kg


@pytest.mark.slow
@given(*[st.lists(st.sampled_from(PIECES), max_size=25).map("".join)] * 2)
def test_any_text_becomes_a_document(store, head, body):
    for text in (f"---\n{head}\n---\n{body}", f"---\nk: '[[{head}]]'\n---\n[[{body}]]"):
        document = Converter(read_note("a/b.md", text), Resolver(["a/b.md"], {})).document("v")
        assert store.put(document).id == NOTE + "a/b"


def test_a_load_that_cannot_finish_a_rename_changes_nothing(kg, vault):
    vault["old.md"] = "about it"
    kg.vault.load(vault)
    (vault.root / "old.md").rename(vault.root / "new.md")
    with kg.as_agent("ann").intend(NOTE + "old", "reading it"), pytest.raises(Conflict, match="reading it"):
        kg.vault.load(vault)
    assert [note.id for note in kg.find()] == [NOTE + "old"]


def test_no_reader_sees_a_load_half_done(tmp_path, vault):
    with graphknow.open(tmp_path / "kg") as kg:
        vault["old.md"] = "about it"
        kg.vault.load(vault)
        (vault.root / "old.md").rename(vault.root / "new.md")
        vault["wrong.md"] = "---\nstatus: deprecated\n---\n"
        kg.vault.load(vault)
        assert [note.id for note in kg.at(kg.get(NOTE + "new").timestamp).find()] == [NOTE + "new"]


@pytest.mark.parametrize(
    "text",
    [
        "".join("\t" * level + "- item\n" for level in range(40)) + "\n[[B]]",
        "> " * 500 + "deep\n\n[[B]]",
        "[see][r] and [unused]\n\n[R]: <B.md> 'title'\n[other]: C.md",
        "Text[^1]\n\n[^1]: [[B]]",
        "[label]: [[B]]",
        "<div>\n[[B]] <code>[[C]]</code>\n</div>",
        "The <style> element, and [[B]]",
        '---\nrel: "[b](B.md)"\nsite: "[c](https://example.org/C.md)"\n---\n',
        '---\n{\n\t"rel": ["see [b](B.md#top)"]\n}\n---\n',
    ],
    ids=range(9),
)
def test_no_link_is_lost_or_made_up(kg, vault, text):
    vault["A.md"] = text
    assert kg.vault.load(vault).problems == []
    assert values(kg, "A", "links") == {NOTE + "B"}


def test_tags_are_in_any_script_and_not_in_html(kg, vault):
    vault["A.md"] = (
        '#สวัสดี #⭐ #👩‍💻, #مَرحبا #日本。 <span style="color: #ff0000">#red</span> <b> #bold</b>\n\n'
        "<style>\np { color: #fff }\n</style>"
    )
    kg.vault.load(vault)
    assert values(kg, "A", "tags") == {"สวัสดี", "⭐", "👩‍💻", "مَرحبا", "日本", "bold"}


@pytest.mark.parametrize("others", [0, 200], ids=["in the tail", "indexed"])
def test_the_tags_of_notes_ignore_case_and_nest(kg, vault, others):
    vault["A.md"], vault["B.md"], vault["C.md"] = "#Work", "#work/Billing/2027", "#workshop"
    kg.vault.load(vault)
    kg.add_many([{"semantic_type": "x", "payload": {"n": n}, "tags": ["Work/x"]} for n in range(others + 1)])

    def found(tag):
        return sorted(each.id.removeprefix(NOTE) for each in kg.find(tag=tag))

    assert found("work") == found("#WORK") == ["A", "B"]
    assert found("work/billing") == ["B"]
    assert found("billing") == found("work/x") == []


@pytest.mark.slow
def test_no_name_of_a_property_stops_the_vault(kg, vault):
    names = {*CONTEXT, *FIELDS, *FACT_TERMS, *ENVELOPE_KEYS, "", "_", "@id", "a b", "x" * 1000, "$erased"}
    forms = ["x y", "[1, 2]", "'[[B]]'", "['[[B]]', '[[C]]']", "{source_fact_ids: x}", "2025-01-01"]
    forms += ["9" * 30, "[[1, [2]], {a: []}]"]
    for number, (name, form) in enumerate(product(sorted(names), forms)):
        vault[f"{number}.md"] = f"---\n'{name}': {form}\nouter:\n  '{name}': {form}\n---\n"
    assert kg.vault.load(vault).added == len(names) * len(forms)
