"""What each argument may be in JSON. An argument's name means the same wherever it stands.

Only the type is checked here. What a value may be is the library's to say.
"""

from __future__ import annotations

from typing import Any, NamedTuple

_JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "object",
    list: "array",
    type(None): "null",
}
_IN_WORDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a JSON object",
    list: "a JSON array",
    type(None): "null",
}


class Kind(NamedTuple):
    types: tuple[type, ...]
    description: str

    def _shown(self) -> list[type]:
        return [each for each in self.types if not (each is int and float in self.types)]

    @property
    def in_words(self) -> str:
        return " or ".join(_IN_WORDS[each] for each in self._shown())

    @property
    def schema(self) -> dict[str, Any]:
        names = [_JSON_TYPES[each] for each in self._shown()]
        return {"type": names if names[1:] else names[0], "description": self.description}


_NUMBER = (int, float)
_DESCRIPTIONS: dict[tuple[type, ...], dict[str, str]] = {
    (str,): {
        "actor": "The agent that made the change.",
        "after": "The position of a change, or start. The header Last-Event-ID takes its place.",
        "agent": "An agent's name or IRI.",
        "as_of": "Read what the store knew at this time: 2027-01-04T10:00Z, or 2h (ago).",
        "base": "The IRI that relative ones are resolved against.",
        "fact_id": "An IRI or a UUID.",
        "field": "A field of the payload.",
        "format": "The syntax.",
        "geo": "A place in the geographic scope.",
        "graph": 'A graph\'s name or IRI, or "private".',
        "id": "An id.",
        "inference": "none or rdfs.",
        "iri": "An IRI, or a short name.",
        "keep": "The id of the fact to keep.",
        "kind": "The kind.",
        "level": "read or write.",
        "method": "bayes or dempster-shafer.",
        "name": "The name.",
        "namespace": "A namespace, or the start of an IRI.",
        "note": "A note for the log.",
        "on_error": "raise or skip.",
        "predicate": "A field's name, or an IRI.",
        "processing_mode": "json-ld-1.1 or json-ld-1.0.",
        "producer": "The agent that wrote it.",
        "purpose": "What the caller is doing, for the other agents to read.",
        "rdf_direction": "How JSON-LD's @direction is written in RDF.",
        "reason": "Why.",
        "scenario": "The scenario.",
        "since": "At or after this time: 2027-01-04, or 2h (ago).",
        "source_kind": "A word such as official or measurement.",
        "sparql": "The SPARQL text.",
        "state": "draft, open, tested, confirmed or deprecated.",
        "status": "open, resolved or all.",
        "storage_layer": "Where it is kept.",
        "subject": "The entity or IRI that it is about.",
        "tag": "A tag.",
        "template": "A template's name.",
        "text": "The text.",
        "timestamp": "When it was stated.",
        "to": "The agent that receives it.",
        "type": "A type's name or IRI.",
        "until": "At or before this time.",
        "url": "The name under which documents know the context. It is never fetched.",
        "valid_at": "Holding in the world at this time.",
        "valid_from": "When it begins to hold in the world.",
        "valid_to": "When it ceases to hold in the world.",
        "winner": "The id of the fact that prevails.",
    },
    (bool,): {
        "draft": "Hide it from other agents until it is published.",
        "dry_run": "Tell what would happen, and change nothing.",
        "history": "Include what is deprecated or has ended.",
        "lenient": "List what JSON-LD would drop, where it would be refused.",
        "literal": "Take the object as text, not as an entity's name.",
        "near": "Include facts that are only worded alike.",
        "operator": "For the operator, not for an agent.",
        "possible": "Include the conflicts that no schema declares.",
        "public": "Let every agent read the graphs.",
        "reference": "Lend only the id.",
        "replace": "Swap the graphs' loaded RDF for this.",
        "semantic": "Use the store's model, if it has one.",
        "validate_only": "Refuse no write: use the shapes only in validate.",
    },
    (int,): {
        "budget": "The most tokens that the answer may take.",
        "depth": "How many steps to follow.",
        "limit": "The most items to give.",
    },
    _NUMBER: {
        "confidence": "From 0 to 1.",
        "min_confidence": "At least this confident.",
        "threshold": "The similarity, up to 1, that a pair needs.",
        "timeout": "Seconds. The server's own limit holds too.",
    },
    (str, *_NUMBER): {
        "ttl": "How long it lasts: seconds, or 90m, 7d, PT1H.",
        "wait": "How long to wait for another agent's intent to end, up to the server's time limit.",
    },
    (dict,): {
        "changes": "The settings to change, by name.",
        "context": "The context, as a JSON object.",
        "document": "A JSON-LD document.",
        "fact": "A fact: semantic_type and payload, and whatever else is known.",
        "params": 'Values by name. {"@id": ...} is an IRI; {"@value": ...} takes "@type" or "@language".',
        "schema": "A JSON Schema.",
        "where": "Payload values by field.",
    },
    (list,): {
        "documents": "JSON-LD documents.",
        "facts": "Facts, or with `type` plain records.",
        "follow": "Any of supports, refutes, refines and supersedes, or all.",
        "geo_scope": "Places.",
        "ids": "Ids.",
        "retract": "The ids of documents to retract.",
        "sources": "The ids of its direct sources.",
        "tags": "Tags.",
        **dict.fromkeys(("supersedes", "supports", "refutes", "refines"), "Ids of facts."),
    },
    (str, list): {"evidence": "Ids of facts, or any IRIs.", "key": "The fields to group by."},
    (list, dict): {
        "fields": "The names of the fields to lend, or a frame.",
        "frame": "The fields to give: a list of names, or a nested object.",
        "truth": "Facts that are known to be right, or answers by subject.",
    },
    (str, type(None)): {"role": "Its role. null clears it.", "description": "What it does. null clears it."},
    (str, *_NUMBER, bool): {"object": "An entity's name or IRI, or a value."},
}
KINDS = {
    name: Kind(types, description)
    for types, described in _DESCRIPTIONS.items()
    for name, description in described.items()
}
