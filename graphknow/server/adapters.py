"""The operations that differ from the library's: they take content, never a path, and hold no handle."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from graphknow.api import KnowledgeGraph
from graphknow.errors import GraphknowError, Invalid, did_you_mean, shown
from graphknow.features.intents import held
from graphknow.graph.results import ROW_FORMATS, TRIPLE_FORMATS
from graphknow.model.context import FIELD, PREFIXES
from graphknow.model.formats.rdf_formats import format_of
from graphknow.server.pool import Query

if TYPE_CHECKING:
    from graphknow.model.times import Duration


class Download(NamedTuple):
    """`file` is open, and has no name any more."""

    file: IO[bytes]
    media_type: str
    name: str


def whoami(kg: KnowledgeGraph) -> dict[str, Any]:
    """The agent that the token acts as, which is null for the operator, and its role."""
    return {"agent": kg.agent, "role": next((a.role for a in kg.agents.list() if a.iri == kg.agent), None)}


def prefixes(kg: KnowledgeGraph) -> dict[str, str]:
    """The prefixes that every query has declared, and that arguments may use."""
    return {"": FIELD, **PREFIXES}


def _formats(format: str) -> tuple[str | None, str | None]:
    if format not in (known := ROW_FORMATS + TRIPLE_FORMATS):
        raise Invalid(
            f"format: {shown(format)} is not one of {', '.join(known)}.{did_you_mean(format, known)}"
        )
    return format if format in ROW_FORMATS else None, format


def query(kg: KnowledgeGraph, sparql: str, format: str = "json", **options: Any) -> Query:
    """Answers SPARQL as W3C JSON results, in which triples are rows of subject, predicate and object.

    `params` are bound as terms. `format` may be xml, csv or tsv, and for triples turtle, ntriples, rdfxml
    or jsonld.
    """
    return Query(sparql, _formats(format), **options)


def run(
    kg: KnowledgeGraph, template: str, params: Any = None, format: str = "json", timeout: float | None = None
) -> Query:
    """Runs a template, and answers as `query` does. A missing or misspelt parameter is an error."""
    found, caller = kg.templates.get(template), kg._caller
    values = found.bound(params or {}, caller.agent, caller.engine.ledger.clock())
    return Query(found.sparql, _formats(format), values, history=found.history, timeout=timeout)


@contextmanager
def _scratch_file(known_as: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix="graphknow-") as folder:
        path = Path(folder, "rdf")
        try:
            yield path
        except GraphknowError as error:
            raise type(error)(error.cause.replace(str(path), known_as), error.position) from None


def load(kg: KnowledgeGraph, body: bytes, format: str | None = None, **options: Any) -> object:
    """Stores the RDF in the body, all or nothing. A repeat changes nothing.

    Its syntax is that of the Content-Type, or `format`. The other arguments go in the URL.
    """
    with _scratch_file("the body") as path:
        path.write_bytes(body)
        return kg.load(path, format=format, **options)


def export(kg: KnowledgeGraph, format: str = "trig", **options: Any) -> Download:
    """One graph, or all that the caller may read, as an RDF file.

    `format` may be turtle, ntriples or rdfxml, which merge the graphs, or nquads or jsonld.
    """
    syntax = format_of("export", format)
    with _scratch_file("the export") as path:
        kg.export(path, format=format, **options)
        return Download(path.open("rb"), syntax.media_type, f"graphknow.{syntax.file_extension}")


def add_context(kg: KnowledgeGraph, url: str, context: dict[str, Any]) -> object:
    """Keeps `context`, a JSON object with "@context", as the copy of a remote one. For the operator."""
    return kg.contexts.add(url, context)


def add_shapes(kg: KnowledgeGraph, text: str, name: str, validate_only: bool = False) -> object:
    """Adds SHACL shapes, given as Turtle. Adding a name again replaces its shapes. For the operator."""
    return kg.shapes.add(text=text, name=name, validate_only=validate_only)


def add_template(kg: KnowledgeGraph, text: str, name: str) -> object:
    """Keeps a query in the store as a template. Adding a name again replaces it. For the operator."""
    return kg.templates.add(text=text, name=name)


def set_policy(kg: KnowledgeGraph, changes: dict[str, Any]) -> object:
    """Changes the settings that are named, and keeps the others. For the operator."""
    return kg.policy.set(changes)


def erase(kg: KnowledgeGraph, ids: list[str], graph: str | None = None) -> object:
    """Removes the content of facts and documents from every file of the store. For the operator."""
    if not ids:
        raise Invalid("ids: it is empty. Name what to erase.")
    return kg.erase(*ids, graph=graph)


def renew(kg: KnowledgeGraph, iri: str, ttl: Duration | None = None, graph: str | None = None) -> object:
    """Makes the caller's intent last `ttl` from now: by default, as long as it last did."""
    return held(kg._caller, iri, graph).renew(ttl)


def release(kg: KnowledgeGraph, iri: str, graph: str | None = None) -> object:
    """Ends the caller's intent. The operator may end anyone's."""
    intent = held(kg._caller, iri, graph)
    intent.release()
    return intent


def subscribe(kg: KnowledgeGraph, **options: Any) -> object:
    """The changes to what passes the filters, from now on, as server-sent events.

    An event's data is the change as JSON, and its id the position to go on from.
    """
    return kg.subscribe(**options)
