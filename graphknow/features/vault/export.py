"""`vault.export`: facts and conflicts as linked notes. Free text stands only in code blocks."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any
from urllib.parse import unquote

import yaml

from graphknow.caller import Caller
from graphknow.features.conflicts import conflicts
from graphknow.features.conflicts.conflicts import Contradiction
from graphknow.features.vault.folder import Exported, write_notes
from graphknow.features.vault.notes import NOTES
from graphknow.formats.files import PathLike, folder_of
from graphknow.formats.wikilinks import is_in_tag
from graphknow.model.fact import Fact
from graphknow.model.fields import link_targets
from graphknow.model.filters import read_filters
from graphknow.model.iri import compact
from graphknow.model.record import Record
from graphknow.model.standing import Status
from graphknow.model.text.words import last_part
from graphknow.model.times import format_time
from graphknow.store.find import matching
from graphknow.store.permissions import EVERYONE

_WORD = re.compile(r"[^\W_]+")
_LONGEST_NAME = 48
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_RELATIONS = {"source": "sources"} | {name: name for name in ("supersedes", "supports", "refutes", "refines")}
_SCOPE = ("scenario", "geo_scope", "assumptions", "source_kind")
_NOT_IN_A_LINK = re.compile(r"[\[\]|#^<\x00-\x1f]")

Held = tuple[Record, Status]


def file_name(words: str, *identity: str) -> str:
    """Safe on every file system and in a wikilink. The hash keeps apart what is spelled alike."""
    name = " ".join(_WORD.findall(words[: 4 * _LONGEST_NAME]))[:_LONGEST_NAME].strip()
    return f"{name} {sha256(' '.join(identity).encode()).hexdigest()[:10]}".strip()


def tag(text: str) -> str:
    return "-".join("".join(each if is_in_tag(each) else " " for each in text).split())


def wikilink(name: str) -> str:
    return f"[[{name}]]"


def code(value: Any) -> str:
    # No line of JSON starts with a backtick. The Templater plug-in would run <% %> even here.
    text = json.dumps(value, ensure_ascii=False, indent=2).replace("<%", r"\u003c%")
    return f"```json\n{text}\n```"


def page(properties: Mapping[str, Any], *blocks: str) -> str:
    # YAML refuses an IRI, which is a subclass of str.
    given = json.loads(
        json.dumps({key: value for key, value in properties.items() if value not in (None, [])})
    )
    head = yaml.dump(given, Dumper=_DUMPER, allow_unicode=True, sort_keys=False, width=2**20)
    return "\n\n".join([f"---\n{head}---", *blocks]) + "\n"


def export(caller: Caller, folder: PathLike, filters: Mapping[str, Any]) -> Exported:
    root = folder_of(folder, "dir")
    with caller.read() as view:
        criteria = read_filters(filters, caller.agent, view.now)
    if caller.agent is None and criteria.graph is None and criteria.state != "draft":
        # A folder has no permissions, so the operator's export holds what every agent may read.
        caller = caller._replace(agent=EVERYONE)
    contradictions = conflicts.listed(caller, criteria.type, criteria.subject, None, "all", True, None)
    disputed = {id for each in contradictions for id in each.facts}
    with caller.read() as view:
        passing = [
            (record, status)
            for record, status in matching(view, criteria.but(history=criteria.history or bool(disputed)))
            if record.header["kind"] == "fact"
        ]
    # A conflict would tell of its facts, so all of them must pass the filters. They may have lost.
    ids = {record.header["id"] for record, _ in passing}
    shown = [each for each in contradictions if ids.issuperset(each.facts)]
    sides = {id for each in shown for id in each.facts}
    facts = [
        (record, status)
        for record, status in passing
        if criteria.history or not status.reason or record.header["id"] in sides
    ]
    return write_notes(root, _Pages(facts, shown).texts())


def _fact_name(record: Record) -> str:
    header = record.header
    text = next((value for value in record.content.values() if isinstance(value, str)), "")
    about = last_part(record.detail.get("subject", ""))
    return file_name(f"{about} {text}".strip() or last_part(header["type"]), header["graph"], header["id"])


def _conflict_name(conflict: Contradiction) -> str:
    # A conflict may have been decided more than once.
    words = f"{last_part(conflict.subject or conflict.type)} {conflict.field or conflict.kind}"
    return file_name(words, conflict.id, str(conflict.resolved_at))


class _Pages:
    def __init__(self, facts: list[Held], contradictions: list[Contradiction]) -> None:
        self._facts = facts
        self._contradictions = contradictions
        self._texts: dict[str, str] = {}
        self._names: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for record, _ in facts:
            self._names[record.header["id"]][record.header["graph"]] = _fact_name(record)
        self._disputes: defaultdict[str, list[str]] = defaultdict(list)
        for conflict in contradictions:
            for id in conflict.facts:
                self._disputes[id].append(wikilink(_conflict_name(conflict)))

    def texts(self) -> dict[str, str]:
        """The text of each note, by its path."""
        for record, status in self._facts:
            type = record.header["type"]
            path = f"Facts/{file_name(last_part(type), type)}/{_fact_name(record)}.md"
            self._texts[path] = self._fact(record, status)
        for conflict in self._contradictions:
            self._texts[f"Conflicts/{_conflict_name(conflict)}.md"] = self._conflict(conflict)
        return self._texts

    def _link(self, iri: str, folder: str, graph: str = "") -> str:
        """To an exported fact, to a note of the user's own, or to a note that is made for the IRI."""
        if names := self._names.get(iri):
            return wikilink(names.get(graph) or min(names.values()))
        if iri.startswith(NOTES) and not _NOT_IN_A_LINK.search(name := unquote(iri.removeprefix(NOTES))):
            return wikilink(name)
        name = file_name(last_part(iri), folder, iri)
        if (path := f"{folder}/{name}.md") not in self._texts:
            self._texts[path] = page({"id": iri})
        return wikilink(name)

    def _fact(self, record: Record, status: Status) -> str:
        header, detail = record.header, record.detail
        fact = Fact(record, status)

        def links(iris: Iterable[str | None], folder: str = "Sources") -> list[str]:
            return [self._link(iri, folder, header["graph"]) for iri in dict.fromkeys(iris) if iri]

        times = {"timestamp": header["time"], "expires_at": header.get("expires")}
        times |= {"valid_from": detail.get("valid_from"), "valid_to": detail.get("valid_to")}
        properties = {
            "id": header["id"],
            "type": compact(header["type"]),
            "graph": header["graph"],
            "about": fact.subject and self._link(fact.subject, "Entities"),
            "producer": self._link(header["owner"], "Agents"),
            "confidence": status.confidence,
            "state": status.state,
            "reason": status.reason,
            **{name: format_time(time) for name, time in times.items() if time is not None},
            **{name: links(record.links(relation)) for relation, name in _RELATIONS.items()},
            "replaced_by": links([status.replaced_by]),
            "tainted_by": links(fact.tainted_by),
            "mentions": links(link_targets(record.content), "Entities"),
            "conflicts": self._disputes.get(header["id"]),
            "tags": list(filter(None, map(tag, fact.tags))),
        }
        scope = {key: value for key, value in detail.items() if key in _SCOPE}
        return page(properties, code(record.content), *(["Context:", code(scope)] if scope else []))

    def _conflict(self, conflict: Contradiction) -> str:
        properties = {
            "id": conflict.id,
            "kind": conflict.kind,
            "state": conflict.status,
            "about": conflict.subject and self._link(conflict.subject, "Entities"),
            "winner": conflict.winner and self._link(conflict.winner, "Sources"),
            "resolved_by": conflict.resolved_by and self._link(conflict.resolved_by, "Agents"),
        }
        blocks = []
        for number, side in enumerate(conflict.sides, 1):
            blocks += [
                f"## Side {number}, score {side.score.total:.2f}",
                code({conflict.field: side.value} if conflict.field else side.value),
                "\n".join(f"- {self._link(id, 'Sources')}" for id in side.facts),
                "Said by " + ", ".join(self._link(agent, "Agents") for agent in side.producers),
            ]
        return page(properties, *blocks, *(["## Note", code(conflict.note)] if conflict.note else []))
