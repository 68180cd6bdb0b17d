"""The tool that tells a model what the store holds, and how to ask for it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated

from graphknow.api import KnowledgeGraph
from graphknow.declaration import Arg
from graphknow.errors import NotFound, did_you_mean
from graphknow.integrations.mcp import hints, replies
from graphknow.integrations.mcp.records import entry
from graphknow.integrations.mcp.replies import ITEM, PAGE, abridged, filled, fitting, in_sparql, short, some
from graphknow.integrations.mcp.tool import BadCall, Hint, History, Json, Offset, Session, tool
from graphknow.integrations.mcp.writes import loan
from graphknow.model.context import AGENT, FIELD, PREFIXES, RELATION, TYPE
from graphknow.model.iri import IRI, field_iri, type_iri
from graphknow.model.prefixed import spelt

if TYPE_CHECKING:
    from graphknow.api.results import Links, Stats, TypeStats

_PREFIXES = {"": FIELD} | {name: PREFIXES[name] for name in ("gk", "type", "entity", "agent", "prov")}
_FIELDS_NAMED = 12
_VALUES_NAMED = 10
_LATEST = (
    "SELECT ?f ?by ?when { ?f a gk:Fact; prov:wasAttributedTo ?by; prov:generatedAtTime ?when } "
    "ORDER BY DESC(?when) LIMIT 10"
)


@tool("See what the store holds", "reads", {}, {"type": "stock"}, {"name": "osaka"})
def describe(
    session: Session,
    type: Annotated[str | None, Arg("A type to look at closely."), Hint("semantic_type")] = None,
    name: Annotated[
        str | None, Arg("An entity's short name, or any IRI."), Hint("iri id entity subject")
    ] = None,
    history: History = None,
    offset: Offset = 0,
) -> Json:
    """With no arguments: the types and their fields, relations, agents, graphs, what is shared with you, the
    SPARQL prefixes and example queries. With type: its fields, schema and latest fact. With name: the links
    to and from that entity. Call it before query or add.
    """
    if type and name:
        raise BadCall("give type or name, not both. For the facts of one type about an entity, use find.")
    if name:
        return _entity(session.kg, name, bool(history), offset)
    return _type(session.kg, type, offset) if type else _store(session.kg, offset)


def _store(kg: KnowledgeGraph, offset: int) -> Json:
    held = kg.stats()
    summaries = (
        {**_size(each), "fields": some((abridged(path, 100) for path in each.fields), _FIELDS_NAMED)}
        for each in held.types[offset:]
    )
    types = fitting(summaries, PAGE // 2)
    listed = {"types": types, **replies.more(offset + len(types), len(held.types), "describe one type")}
    if offset:
        return listed
    about = {
        "relations": _counted(held.relations),
        "rdf_classes": _counted(held.classes),
        "rdf_properties": _counted(held.properties),
        "agents": _brief(hints.known_agents(kg, held)),
        "shared_with_you": _brief(loan(each) for each in kg.shares.list() if each.target_agent == kg.agent),
        "shared_by_you": _brief(loan(each) for each in kg.shares.list() if each.source_agent == kg.agent),
    }
    return {
        "you": short(kg.agent, AGENT),
        "facts": held.facts,
        **filled({"documents": held.documents or None, "rdf_triples": held.triples or None}),
        **listed,
        **filled(about),
        "graphs": _brief(each.graph for each in held.graphs),
        "prefixes": _PREFIXES,
        "other_prefixes": [name for name in PREFIXES if name not in _PREFIXES],
        "example_queries": _examples(held),
    }


def _brief(items: Iterable[object]) -> list[object]:
    listed = list(items)
    return some(listed, len(fitting(listed, ITEM)))


def _counted(counts: Mapping[IRI, int]) -> list[object]:
    return _brief([in_sparql(iri), count] for iri, count in counts.items())


def _size(type: TypeStats) -> Json:
    counts = {"facts": type.facts or None, "documents": type.documents or None}
    return {"type": short(type.type, TYPE), **filled(counts)}


def _examples(held: Stats) -> list[str]:
    typed = next((each for each in held.types if each.type != RELATION and each.fields), None)
    links = [
        f"SELECT ?a ?b {{ ?a {in_sparql(iri)} ?b }} LIMIT 10"
        for iri in [*held.relations, *held.properties][:1]
    ]
    return [*(_queries(typed) if typed else ()), *links, _LATEST]


def _queries(type: TypeStats) -> list[str]:
    """Queries that have rows on this store."""
    start = f"?f a {in_sparql(type.type)}"
    # A dot may be a step or a part of a key, and a document's own context may give its keys other IRIs.
    keys = [key for key in type.fields if "." not in key]
    if not type.facts or not keys:
        fields = "gk:payload [ ?field ?value ]" if type.facts else "?field ?value"
        return [f"SELECT ?f ?field ?value {{ {start}; {fields} }} LIMIT 20"]
    first, last = (f"gk:payload/{in_sparql(field_iri(key))}" for key in (keys[0], keys[-1]))
    return [
        f"SELECT ?f ?value ?c {{ {start}; {first} ?value; gk:confidence ?c }} ORDER BY DESC(?c) LIMIT 10",
        f"SELECT ?value (COUNT(?f) AS ?n) {{ {start}; {last} ?value }} GROUP BY ?value ORDER BY DESC(?n)",
    ]


def _type(kg: KnowledgeGraph, name: str, offset: int) -> Json:
    iri, stats = type_iri(spelt(name, kg.prefixes.list)), kg.stats()
    types = stats.types
    schema = next((each.schema for each in kg.schemas.list(iri) if each.newest), None)
    held = next((each for each in types if each.type == iri), None)
    if held is None and iri in stats.classes:
        start = f"?s a {in_sparql(iri)}; ?property ?value"
        counting = f"SELECT ?property (COUNT(*) AS ?n) {{ {start} }} GROUP BY ?property ORDER BY DESC(?n)"
        return {"rdf_class": in_sparql(iri), "nodes": stats.classes[iri], "example_queries": [counting]}
    if held is None and schema is None:
        cure = did_you_mean(name, (short(each.type, TYPE) or "" for each in types))
        raise NotFound(f"nothing has the type {in_sparql(iri)}.{cure or ' Call describe with no arguments.'}")
    every = held.fields if held else {}
    fields = dict(fitting(list(every.items())[offset:], PAGE // 4))
    rest = replies.more(offset + len(fields), len(every), "query them")
    if offset:
        return {"fields": fields, **rest}
    latest = [entry(kg, record) for record in kg.find(type=iri, limit=1)]
    return {
        **(_size(held) if held else {"type": short(iri, TYPE)}),
        "fields": fields,
        **rest,
        **filled({"schema": abridged(schema, PAGE // 2), "latest": latest and latest[0]}),
        **filled({"example_queries": latest and held and _queries(held)}),
    }


def _entity(kg: KnowledgeGraph, name: str, history: bool, offset: int) -> Json:
    try:
        node = kg.describe(name, limit=_VALUES_NAMED, history=history)
    except NotFound as error:
        raise NotFound(" ".join([str(error), *hints.of_name(kg, name)])) from None
    every = [*(("to", links) for links in node.outgoing), *(("from", links) for links in node.incoming)]
    links = fitting(_links(*each) for each in every[offset:])
    notes = ["Where count is given, only the first values are shown. Get the rest with query."]
    return {
        "name": in_sparql(node.iri),
        "links": links,
        **replies.more(offset + len(links), len(every), "use query"),
        **filled({"notes": any("count" in each for each in links) and notes}),
    }


def _links(direction: str, links: Links) -> Json:
    values = [abridged(replies.term(value), ITEM // 2) for value in links.values]
    path = "/".join(map(in_sparql, links.path))
    return {
        "predicate": path,
        direction: values,
        **filled({"count": links.count > len(values) and links.count}),
    }
