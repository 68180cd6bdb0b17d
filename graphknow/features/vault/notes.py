"""A note's text as a document."""

from __future__ import annotations

import posixpath
import re
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from graphknow.errors import Invalid, shown
from graphknow.formats import front_matter
from graphknow.formats.wikilinks import Link, Resolver, is_one_link, links_in, note_name, scan
from graphknow.jsonld.terms import FIELDS
from graphknow.model import limits
from graphknow.model.context import XSD
from graphknow.model.envelope import DEFAULT_CONFIDENCE, read_confidence
from graphknow.model.iri import encode_key
from graphknow.model.text.excerpt import NOTE_BOOKKEEPING

NOTES = "iri://note/"

_OURS = NOTE_BOOKKEEPING | {"body"}
# The context reads text under these keys as an IRI, which a note's text seldom is.
_LINK_FIELDS = frozenset({"subject", *(key for key, term in FIELDS.items() if term.get("@type") == "@id")})
_SET_APART = "front_"
_LIFE_CYCLE = ("confidence", "status", "author")


def note_iri(name: str) -> str:
    return NOTES + "/".join(map(encode_key, name.split("/")))


class Note(NamedTuple):
    """`problems` did not keep it from being read."""

    path: str
    properties: dict[str, Any]
    body: str
    problems: list[str]

    @property
    def id(self) -> str:
        return note_iri(note_name(self.path))

    @property
    def aliases(self) -> list[str]:
        return _texts(self.properties.get("aliases"))

    @property
    def deprecated(self) -> bool:
        return any(word.strip("[]").lower() == "deprecated" for word in _texts(self.properties.get("status")))


def read_note(path: str, text: str) -> Note:
    try:
        properties, body = front_matter.split(text)
    except Invalid as error:
        return Note(path, {}, text, [f"{error}, so the note was loaded as text"])
    problems = []
    if properties.get("confidence") is not None:
        try:
            read_confidence(properties["confidence"])
        except Invalid:
            properties[_SET_APART + "confidence"] = stated = properties["confidence"]
            properties["confidence"] = DEFAULT_CONFIDENCE
            problems.append(f"confidence {shown(stated)} is not a number from 0 to 1, so it counts as 0.5")
    return Note(path, properties, body, problems)


def _texts(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [str(item) for item in items if item not in (None, "") and not isinstance(item, dict | list)]


class Converter:
    """Turns one note into a document, and gathers its links on the way."""

    def __init__(self, note: Note, resolver: Resolver) -> None:
        self._note = note
        self._resolver = resolver
        self._links: dict[str, bool] = {}

    def document(self, vault: str) -> dict[str, Any]:
        note = self._note
        name = note_name(note.path)
        fields = self._fields(note.properties)
        links, tags = scan(note.body)
        for link in links:
            self._follow(link)
        listed = (tag for text in _texts(fields.pop("tags", None)) for tag in re.split(r"[,\s]+", text))
        if any(fields.get(key) not in (None, "", []) for key in _LIFE_CYCLE):
            fields.setdefault("confidence", DEFAULT_CONFIDENCE)
        ours = {
            "tags": list(dict.fromkeys(filter(None, (tag.lstrip("#") for tag in (*listed, *tags))))),
            "links": [{"@id": iri} for iri in self._links],
            "embeds": [{"@id": iri} for iri, embedded in self._links.items() if embedded],
            "body": note.body.lstrip("\n").rstrip(),
            "folder": posixpath.dirname(name),
            "file": name + note.path[-3:],
            "vault": vault,
        }
        return {
            "@id": note.id,
            "@type": "Note",
            "title": posixpath.basename(name),
            **fields,
            **{key: value for key, value in ours.items() if value},
        }

    def _fields(self, properties: dict[str, Any], *, nested: bool = False) -> dict[str, Any]:
        fields = {}
        for key, given in properties.items():
            if (value := self._value(given)) is None:
                continue
            items = value if isinstance(value, list) and key != "subject" else [value]
            all_links = all(isinstance(item, dict) and "@id" in item for item in items)
            taken = (
                key.startswith("@") or ":" in key or key == "source_fact_ids" or (key in _OURS and not nested)
            )
            while taken or (key in _LINK_FIELDS and not all_links):
                key = _SET_APART + key
                taken = key in properties
            fields[key] = value
        return fields

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return self._fields(value, nested=True)
        if isinstance(value, list):
            return [self._value(item) for item in value if item is not None]
        if isinstance(value, datetime):
            zoned = value if value.tzinfo else value.replace(tzinfo=UTC)
            return {"@value": zoned.isoformat(), "@type": XSD + "dateTime"}
        if isinstance(value, date):
            return {"@value": value.isoformat(), "@type": XSD + "date"}
        if isinstance(value, str):
            targets = [self._follow(link) for link in links_in(value)]
            if targets and targets[0] and is_one_link(value.strip()):
                return {"@id": targets[0]}
        return value

    def _follow(self, link: Link) -> str | None:
        iri = note_iri(self._resolver.resolve(link.target, self._note.path))
        if len(iri) > limits.IRI_LENGTH:
            return None
        # A link to one of its own headings is no backlink.
        if link.target:
            self._links[iri] = link.embedded or self._links.get(iri, False)
        return iri
