"""Which names are one entity. A merge hangs one name under another, and the name at the top is canonical."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Collection, Iterable, Set
from typing import TYPE_CHECKING, Any, cast

from graphknow.model.context import RELATION, SAME_AS
from graphknow.model.fields import link_target
from graphknow.model.record import Record
from graphknow.store.records import as_json

if TYPE_CHECKING:
    from graphknow.store.view import View

_HOLDS = "since <= :seq AND coalesce(until > :seq, 1)"
_PARENT = f"SELECT parent FROM aliases WHERE alias = :iri AND {_HOLDS}"
_BELOW = f"""WITH RECURSIVE below (iri) AS (
    SELECT :iri UNION SELECT alias FROM below CROSS JOIN aliases ON parent = iri AND {_HOLDS}
) SELECT iri FROM below"""
_EVER = """WITH RECURSIVE joined (iri) AS (
    SELECT ?
    UNION SELECT iif(alias = iri, parent, alias) FROM joined JOIN aliases ON alias = iri OR parent = iri
) SELECT iri FROM joined"""
# The subject and the object of a line of N-Triples, where they are IRIs.
_NODE = re.compile(r"^<([^>]*)>|(?<=> )<([^>]*)>(?= \.$)", re.MULTILINE)
_SAME_AS = f"<{SAME_AS}>"


class Aliases:
    """The merges that hold after the event `seq`. It is false if there has never been one.

    `version` is the last event that changed them, and `cache` keeps the `mapping` of that version.
    """

    __slots__ = ("_cache", "_db", "_seq", "version")

    def __init__(
        self, db: sqlite3.Connection, seq: int, version: int, cache: dict[object, Any] | None = None
    ) -> None:
        self._db = db
        self._seq = seq
        self._cache = {} if cache is None else cache
        self.version = version

    def __bool__(self) -> bool:
        return self.version > 0

    def canonical(self, iri: str) -> str:
        if (known := self._cache.get(self.version)) is not None:
            return str(known.get(iri, iri))
        while self.version and (row := self._db.execute(_PARENT, {"iri": iri, "seq": self._seq}).fetchone()):
            (iri,) = row
        return iri

    def names(self, iri: str) -> list[str]:
        """Every name of the entity: the canonical one, and then its aliases in order."""
        if not self.version:
            return [iri]
        canonical, *aliases = self.below(self.canonical(iri))
        return [canonical, *sorted(aliases)]

    def below(self, iri: str) -> list[str]:
        """The name, and those that were merged into it."""
        return [name for (name,) in self._db.execute(_BELOW, {"iri": iri, "seq": self._seq})]

    def ever(self, iri: str) -> list[str]:
        """The names that have been one entity with this one at any time, and perhaps more."""
        return [name for (name,) in self._db.execute(_EVER, (iri,))]

    def merges_of(self, iri: str) -> list[int]:
        """The event that made the name an alias, or else those that gave it aliases."""
        sql = f"SELECT since FROM aliases WHERE {{}} = :iri AND {_HOLDS}"
        values = {"iri": iri, "seq": self._seq}
        rows = self._db.execute(sql.format("alias"), values).fetchall()
        return [seq for (seq,) in rows or self._db.execute(sql.format("parent"), values)]

    @property
    def mapping(self) -> dict[str, str]:
        """The canonical name of every alias."""
        if not self.version:
            return {}
        if (known := self._cache.get(self.version)) is None:
            # A name is canonical when it is merged into, so its own merge is the later one.
            sql, known = f"SELECT alias, parent FROM aliases WHERE {_HOLDS} ORDER BY since DESC", {}
            for alias, parent in self._db.execute(sql, {"seq": self._seq}):
                known[alias] = known.get(parent, parent)
            self._cache[self.version] = known
        return cast("dict[str, str]", known)

    def resolved(self, record: Record) -> Record:
        """A copy of a fact in which the subject and the links are canonical."""
        if not (self.version and record.body and record.header["kind"] == "fact"):
            return record
        detail, payload = record.detail.copy(), self.in_json(record.content)
        if "subject" in detail:
            detail["subject"] = self.canonical(detail["subject"])
        if record.header["type"] == RELATION:
            payload["predicate"] = record.content["predicate"]
        return record.reworded(detail, {**record.document, "payload": payload})

    def in_json(self, value: Any) -> Any:
        if target := link_target(value):
            canonical = self.canonical(target)
            return dict(value) if canonical == target else {"@id": canonical}
        if type(value) is dict:
            return {key: self.in_json(item) for key, item in value.items()}
        return [self.in_json(item) for item in value] if type(value) is list else value

    def triples(self, text: str) -> str:
        """N-Triples with canonical subjects and objects. An owl:sameAs is about names, so it stays."""
        mapping = self.mapping
        if not (mapping and _has_any(text, mapping.keys())):
            return text

        def canonical(match: re.Match[str]) -> str:
            iri = match[1] or match[2]
            return f"<{mapping.get(iri, iri)}>"

        # Lines that only now are equal count once. Those of an array's equal items stay.
        lines, originals = [], dict[str, str]()
        for line in filter(None, text.split("\n")):
            renamed = line if line.split(" ", 2)[1] == _SAME_AS else _NODE.sub(canonical, line)
            if originals.setdefault(renamed, line) == line:
                lines.append(renamed + "\n")
        return "".join(lines)

    @property
    def merged(self) -> frozenset[str]:
        """Every name of the entities that have several."""
        if (known := self._cache.get((self.version, "merged"))) is None:
            known = self._cache[self.version, "merged"] = frozenset({*self.mapping, *self.mapping.values()})
        return cast("frozenset[str]", known)

    def same_as(self, iris: Iterable[str] | None = None) -> str:
        """The owl:sameAs triples of all entities, or of those with these names."""
        if iris is None:
            return same_as_text(self.mapping.items())
        return same_as_text({(alias, top) for top, *aliases in map(self.names, iris) for alias in aliases})


def same_as_text(pairs: Iterable[tuple[str, str]]) -> str:
    """N-Triples that link each alias and its canonical name, both ways."""
    return "".join(
        [f"<{one}> {_SAME_AS} <{other}> .\n<{other}> {_SAME_AS} <{one}> .\n" for one, other in pairs]
    )


def lines_naming(text: str, iris: Set[str]) -> list[str]:
    """The N-Triples that have one of the IRIs."""
    return [line + "\n" for line in text.split("\n") if _has_any(line, iris)] if _has_any(text, iris) else []


def _has_any(text: str, iris: Set[str]) -> bool:
    return not iris.isdisjoint(text.replace("<", ">").split(">"))


def last_change(db: sqlite3.Connection, seq: int) -> int:
    """The last merge or split up to the event `seq`, or 0."""
    latest = "SELECT coalesce(max({0}), 0) FROM aliases WHERE {0} <= ?1"
    sql = f"SELECT max(({latest.format('since')}), ({latest.format('until')}))"
    return int(db.execute(sql, (seq,)).fetchone()[0])


def events_naming(view: View, iris: Collection[str]) -> list[int]:
    """The merges, undone ones too, whose bodies have any of the names."""
    among = "IN (SELECT value FROM json_each(?1))"
    sql = f"SELECT since FROM aliases WHERE alias {among} OR parent {among} ORDER BY since"
    return [seq for (seq,) in view.db.execute(sql, (as_json(iris),))]
