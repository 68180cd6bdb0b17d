"""A fact, a document or a piece of loaded RDF, as the ledger keeps it."""

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypedDict

from graphknow.model import jsontext
from graphknow.model.standing import Standing

Kind = Literal["fact", "document", "rdf"]


class Header(TypedDict):
    """Ids, times and outcomes. It is part of the hash chain, and outlives `erase`."""

    kind: Kind
    id: str
    graph: str
    type: str
    owner: str
    time: int
    confidence: float | None
    expires: NotRequired[int]
    draft: NotRequired[bool]
    # When decay begins, if the writer's clock was behind the store's.
    anchor: NotRequired[int]
    # Ids by relation: source, supersedes, supports, refutes, refines.
    links: NotRequired[dict[str, list[str]]]
    # The sequence numbers of the records that this one retires.
    replaces: NotRequired[list[int]]
    # Of a document: the version that it replaces was retracted, and said something else.
    corrects: NotRequired[bool]
    # Of a document: the pieces of RDF that its nested @graphs put in other graphs. Each of those `is_part`.
    parts: NotRequired[list[int]]
    is_part: NotRequired[bool]
    # Of a fact from a named source: the digests of that source and of its row. In a table, a row is known
    # by its key, and a third digest is that of its content. A turn or passage has its position and id there.
    row: NotRequired[list[Any]]
    # `forget` has taken a name out of it.
    redacted: NotRequired[bool]
    # The number of the branch in which it was written.
    branch: NotRequired[int]


class Detail(TypedDict, total=False):
    """What was resolved when the record was written, so that replay needs no rule. Erased with the body."""

    subject: str
    valid_from: int
    valid_to: int
    scenario: str
    geo_scope: list[str]
    assumptions: list[str]
    tags: list[str]
    source_kind: str
    schema: str
    unchecked: bool
    hints: dict[str, str]
    context: dict[str, Any]
    extra: dict[str, Any]
    # Every type of a document.
    types: list[str]
    # The nodes that it describes and that other records may describe too.
    subjects: list[str]
    # Its language tags that were written with capitals.
    languages: list[str]
    # Tells a relation's triple from the others of its subject.
    link: int


def pack(detail: Detail, document: bytes, triples: str = "") -> bytes:
    """An event's body: a line of detail, the document on a line, and the triples unless it is a fact."""
    return b"\n".join((jsontext.dumps(detail), document, triples.encode()))


def graph_key(graph: str, branch: int) -> str:
    """The indexes that count by graph keep a branch's records apart, under this key. No IRI has a space."""
    return f"{graph} {branch}" if branch else graph


class Record:
    """`seq` is the event that stored it. The body is None once erased, and is parsed when first used."""

    __slots__ = ("_detail", "_document", "body", "changed", "header", "received", "seq")

    def __init__(
        self, seq: int, received: int, header: Header, body: bytes | None, changed: Standing | None = None
    ) -> None:
        self.seq = seq
        self.received = received
        self.header = header
        self.body = body
        # None while nothing has happened to it.
        self.changed = changed
        self._detail: Detail | None = None
        self._document: Any = None

    @property
    def anchor(self) -> int:
        """When its stated confidence began to decay."""
        return self.header.get("anchor", self.received)

    @property
    def branch(self) -> int:
        return self.header.get("branch", 0)

    @property
    def graph_key(self) -> str:
        return graph_key(self.header["graph"], self.branch)

    @property
    def version(self) -> int:
        """A document's versions in one graph count from 1. A fact has only that one."""
        return self.changed.version if self.changed else 1

    @property
    def is_draft(self) -> bool:
        return "draft" in self.header and (self.changed is None or self.changed.draft)

    @property
    def standing(self) -> Standing:
        return self.changed or Standing(self.header["confidence"], self.anchor, "draft" in self.header)

    @property
    def detail(self) -> Detail:
        if self._detail is None:
            self._detail = jsontext.loads(self.body[: self.body.index(b"\n")]) if self.body else {}
        return self._detail

    @property
    def document(self) -> Any:
        """As it was given."""
        if self._document is None and self.body:
            self._document = jsontext.loads(self.body.split(b"\n", 2)[1])
        return self._document

    @property
    def content(self) -> dict[str, Any]:
        """What `where` and search look at: a fact's payload, or a whole document."""
        document = self.document or {}
        return document.get("payload", {}) if self.header["kind"] == "fact" else document

    @property
    def stored_triples(self) -> str:
        return self.body.split(b"\n", 2)[2].decode() if self.body else ""

    def reworded(self, detail: Detail, document: Any) -> Record:
        """A copy that reads otherwise. Its body stays as it was stored."""
        copy = Record(self.seq, self.received, self.header, self.body, self.changed)
        copy._detail, copy._document = detail, document
        return copy

    def links(self, relation: str) -> list[str]:
        return self.header["links"].get(relation, []) if "links" in self.header else []
