"""Facts and documents on a terminal: one in full, a list of them, or what a write did to one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from graphknow.cli.output import display, echo, note, print_json, summary
from graphknow.cli.print_table import (
    cut,
    print_csv,
    print_fields,
    print_heading,
    print_wrapped,
    screen_width,
    wrap,
)
from graphknow.model.fact import Document, Fact
from graphknow.model.iri import COMMON_GRAPH, IRI
from graphknow.model.jsonout import render

_INDENT = "  "
_SUMMARY_LINES = 2
# The keys of a document that `print_record` and `print_entry` show in their own way.
_SHOWN_APART = ("@context", "@id", "@type")


def state_of(record: Fact | Document) -> str:
    """`open`, `open, tainted` or `deprecated (expired)`."""
    state = f"{record.state} ({record.reason})" if record.reason else record.state
    return f"{state}, tainted" if record.tainted else state


def content_of(record: Fact | Document) -> dict[str, object]:
    """A fact's payload, or a document without its context, id and type."""
    if isinstance(record, Fact):
        return record.payload
    return {key: value for key, value in record.payload.items() if key not in _SHOWN_APART}


def print_record(record: Fact | Document) -> None:
    """One record: its envelope and standing, then its whole payload."""
    print_fields(_envelope(record))
    echo()
    print_json(record.payload)


def _envelope(record: Fact | Document) -> Iterator[tuple[str, object]]:
    yield "id", record.id
    yield from _each("type", record.types if isinstance(record, Document) else [record.type])
    yield "subject", record.subject
    yield "graph", record.graph
    yield "producer", record.producer
    yield "timestamp", record.timestamp
    yield "confidence", record.confidence
    if record.stated_confidence != record.confidence:
        yield "stated as", record.stated_confidence
    yield "state", state_of(record)
    yield "expires", record.expires_at
    yield "replaced by", record.replaced_by
    yield from _each("tainted by", record.tainted_by)
    yield from _each("sources", record.sources)
    yield "tags", record.tags or None
    if isinstance(record, Fact):
        yield from _fact_fields(record)


def _fact_fields(fact: Fact) -> Iterator[tuple[str, object]]:
    yield "source kind", fact.source_kind
    yield "schema", fact.schema
    yield "unchecked", "the store did not have this schema" if fact.unchecked else None
    for relation in ("supersedes", "supports", "refutes", "refines"):
        yield relation, fact.document.get(relation) or None
    for key, value in (fact.document.get("context") or {}).items():
        yield key.replace("_", " "), value
    if fact.ended_by:
        yield "held until", fact.holds_until
        yield "ended by", fact.ended_by


def _each(name: str, values: Iterable[object]) -> Iterator[tuple[str, object]]:
    """A line for each value, so that none is broken."""
    for index, value in enumerate(values):
        yield "" if index else name, value


def print_entry(record: Fact | Document) -> None:
    """A record in a list: its whole id, then who said it, then the start of its content."""
    print_heading(f"{display(record.id)}  {display(record.type)}")
    room = screen_width() - len(_INDENT)
    print_wrapped(list(_remarks(record)), _INDENT)
    content = summary(content_of(record))
    # Wrapping is slow, so only what can be shown is wrapped.
    start = wrap(content[: room * (_SUMMARY_LINES + 1)], room)
    lines = [*start[: _SUMMARY_LINES - 1], cut(" ".join(start[_SUMMARY_LINES - 1 :]), room)]
    for line in filter(None, lines):
        echo(_INDENT + line)


def _remarks(record: Fact | Document) -> Iterator[str]:
    if record.subject:
        yield f"about {display(record.subject)}"
    yield f"by {display(record.producer)}"
    if record.graph != COMMON_GRAPH:
        yield f"in {display(record.graph)}"
    yield display(record.timestamp.date())
    if record.confidence is not None:
        yield f"confidence {record.confidence:g}"
    if isinstance(record, Fact) and record.ended_by and record.holds_until:
        yield f"ends {display(record.holds_until.date())}"
    if (state := state_of(record)) != "open":
        yield state


def print_sheet(records: Sequence[Fact | Document], *, tabs: bool = False) -> None:
    """CSV or TSV: the envelope, then a column for each field. Arrays and objects stand in it as JSON."""
    envelope = ("id", "type", "subject", "producer", "graph", "timestamp", "confidence", "state")
    contents = [content_of(record) for record in records]
    keys = list({key: None for content in contents for key in content})

    def row(record: Fact | Document, content: dict[str, object]) -> list[object]:
        values = (content.get(key) for key in keys)
        cells = (render(value) if isinstance(value, list) else value for value in values)
        return [*(getattr(record, name) for name in envelope), *cells]

    print_csv([*envelope, *(f"payload.{key}" for key in keys)], map(row, records, contents), tabs=tabs)


def note_resemblance(new: str, known: str) -> None:
    new, known = display(IRI(new)), display(IRI(known))
    note(f"The new name {new} resembles {known}. See `graphknow entities similar`.")


def print_outcome(record: Fact | Document) -> None:
    """What a write left: the id and the state on stdout, and on stderr what it clashes with."""
    echo(f"{display(record.id)}  {state_of(record)}")
    for graph in record.also_in:
        note(f"This id also stands in {display(graph)}.")
    for each in record.similar:
        note_resemblance(*each.names)
    for rival in record.conflicts:
        note(f"It contradicts {display(rival)}. See `graphknow conflicts list`.")
