"""A SHACL finding in the user's words: the field, the value, the rule and the cure."""

from __future__ import annotations

from collections.abc import Callable

from graphknow.errors import shown
from graphknow.model.context import FACT, FACT_TERMS, FIELD, XSD
from graphknow.model.iri import compact, decode_key, is_derived, owner_of
from graphknow.model.jsontext import path_text
from graphknow.validation.probe import Traced
from graphknow.validation.shape_graph import PATH, ShapeGraph
from graphknow.validation.triples import FIRST, TYPE, Triples, literal, sh

_SECTIONS = {
    **dict.fromkeys(("producer_agent_id", "source_fact_ids", "source_kind"), "provenance."),
    **dict.fromkeys(("valid_from", "valid_to", "geo_scope", "scenario", "assumptions"), "context."),
}
_ENVELOPE = {f"<{iri}>": _SECTIONS.get(name, "") + name for name, iri in FACT_TERMS.items()}
_BARE = {XSD + name for name in ("integer", "double", "decimal", "boolean")}
_PATH_FORMS = {"inversePath": "^{}", "zeroOrMorePath": "{}*", "oneOrMorePath": "{}+", "zeroOrOnePath": "{}?"}

# By constraint: what is wrong with {value}, given the shape's {limit}, and the cure.
_RULES = {
    "Class": (
        "{value} is not known to be a {limit}",
        "Store it with that type first, or link to one that is",
    ),
    "Datatype": ("{value} is not a valid {limit}", "Give a value of that type"),
    "NodeKind": (
        "{value} is not of the kind {limit}",
        'A link is written {"@id": "..."}; the rest are literals',
    ),
    "MinCount": ("needs at least {limit} value(s)", "Add what is missing"),
    "MaxCount": ("may have at most {limit} value(s)", "Remove the others"),
    "MinInclusive": ("{value} is not at least {limit}", "Give a value in range"),
    "MinExclusive": ("{value} is not above {limit}", "Give a value in range"),
    "MaxInclusive": ("{value} is not at most {limit}", "Give a value in range"),
    "MaxExclusive": ("{value} is not below {limit}", "Give a value in range"),
    "MinLength": ("{value} is shorter than {limit} character(s)", "Give a longer one"),
    "MaxLength": ("{value} is longer than {limit} character(s)", "Shorten it"),
    "Pattern": ("{value} does not match {limit}", "Write it in that form"),
    "LanguageIn": ("{value} is not in one of the languages {limit}", "Tag it with one of them"),
    "UniqueLang": ("has two values in one language", "Keep one for each language"),
    "Equals": ("{value} is not in both this field and {limit}", "Make the two equal"),
    "Disjoint": ("{value} is also in {limit}", "Keep it in only one of them"),
    "LessThan": ("{value} is not less than {limit}", "Correct one of the two"),
    "LessThanOrEquals": ("{value} is not less than or equal to {limit}", "Correct one of the two"),
    "HasValue": ("lacks the value {limit}", "Add it"),
    "In": ("{value} is not one of {limit}", "Use one of them"),
    "Closed": ("is not a field that the shape allows", "Remove it"),
    "Not": ("{value} matches a shape that it must not", "Change it"),
    "Or": ("{value} matches none of the alternatives", "Make it fit one"),
    "Xone": ("{value} does not match exactly one of the alternatives", "Make it fit just one"),
    "QualifiedMinCount": ("needs at least {limit} value(s) of the required shape", "Add what is missing"),
    "QualifiedMaxCount": ("may have at most {limit} value(s) of that shape", "Remove the others"),
}
_OTHER_RULE = ("{value} does not fit the shape", "Correct it")


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


def term_text(term: str) -> str:
    value = literal(term)
    if term.startswith("<<"):
        return "a triple term"
    if value is None:
        return _printable(compact(term[1:-1])) if term[0] == "<" else "an unnamed node"
    if value.datatype.value in _BARE:
        return shown(value.value)[1:].removesuffix("'")
    return shown(value.value) + (f"@{value.language}" if value.language else "")


def _predicate_text(predicate: str) -> str:
    if predicate.startswith(FIELD, 1):
        return path_text((decode_key(predicate[1 + len(FIELD) : -1]),))
    return "@type" if predicate == TYPE else _ENVELOPE.get(predicate) or term_text(predicate)


def _path_text(graph: ShapeGraph, path: str) -> str:
    if path[0] == "<":
        return _predicate_text(path)
    if graph.value(path, FIRST):
        return ".".join(_path_text(graph, step) for step in graph.members(path))
    for key, form in _PATH_FORMS.items():
        if inner := graph.value(path, sh(key)):
            text = _path_text(graph, inner)
            return form.format(text if inner[0] == "<" else f"({text})")
    choices = graph.members(graph.value(path, sh("alternativePath")) or path)
    return "(" + " or ".join(_path_text(graph, choice) for choice in choices) + ")"


def _place(node: str) -> str | None:
    """Where a derived node stands in its record: payload.lines[2]."""
    iri = node[1:-1]
    if node[0] != "<" or not is_derived(iri) or "/~~" in iri:
        return None
    steps = iri[len(owner_of(iri)) + len("#gk:") :].split("/")
    return path_text(tuple(int(step) if step.isdecimal() else decode_key(step) for step in steps))


def field_text(graph: ShapeGraph, traced: Traced) -> str:
    """The way from the record, or from the node that was checked, to the value at fault."""
    finding = traced.finding
    way = [*traced.trail, (finding.focus, finding.shape)]
    record = owner_of(way[0][0][1:-1])
    steps: list[str] = []
    for node, shape in way:
        if (place := _place(node)) and owner_of(node[1:-1]) == record:
            steps = [place]
        if path := graph.value(shape, PATH):
            steps.append(_path_text(graph, path))
    if finding.path and (finding.component == "Closed" or not graph.value(finding.shape, PATH)):
        steps.append(_predicate_text(finding.path))
    return ".".join(steps)


def _limit_text(graph: ShapeGraph, shape: str, component: str) -> str:
    limits = graph.objects(shape, sh(component[0].lower() + component[1:]))
    if component in ("In", "LanguageIn"):
        options = [option for head in limits for option in graph.members(head)]
        return ", ".join([*map(term_text, options[:12]), *(["..."] if options[12:] else [])])
    is_field = component in ("Equals", "Disjoint", "LessThan", "LessThanOrEquals")
    return " and ".join(map(_predicate_text if is_field else term_text, limits))


def problem_text(graph: ShapeGraph, traced: Traced) -> str:
    """What is wrong, by which rule, and the cure. A shape's own sh:message stands in for the cure."""
    finding = traced.finding
    component = finding.component
    problem, cure = _RULES.get(component, _OTHER_RULE)
    value = finding.value or finding.focus
    words = {
        "value": "the object" if _place(value) else term_text(value),
        "limit": _limit_text(graph, finding.shape, component) if component in _RULES else "",
    }
    if component == "Datatype" and (given := literal(value)):
        kind = compact(given.datatype.value)
        if kind != words["limit"] and kind.startswith("xsd:") and kind.isascii():
            problem = f"{{value}} is an {kind}, not {{limit}}"
    if finding.message and (
        graph.value(finding.shape, sh("message")) or component == "SPARQL" or ":" in component
    ):
        cure = _printable(finding.message).rstrip(".")
    rule = compact(component) if ":" in component else f"sh:{component[0].lower()}{component[1:]}"
    name = graph.named(finding.shape)
    source = rule.replace("sPARQL", "sparql") + (f" in {term_text(name)}" if name else "")
    return f"{problem.format_map(words)} ({source}). {cure}."


def _misplaced(graph: ShapeGraph, traced: Traced, data: Callable[[], Triples]) -> str:
    """The commonest mistake in a shape for facts."""
    finding = traced.finding
    path = graph.value(finding.shape, PATH) or ""
    is_missing_field = finding.component == "MinCount" and path.startswith(FIELD, 1)
    if is_missing_field and f"<{FACT}>" in data().objects(finding.focus, TYPE):
        return f" If the shape means the payload's field, its path is (gk:payload {term_text(path)})."
    return ""


def message(graph: ShapeGraph, traced: Traced, record: str, data: Callable[[], Triples]) -> str:
    """One line on a finding. The node is named unless it is `record` or a part of it."""
    start = traced.start
    field = field_text(graph, traced)
    if start[0] != "<":
        where = f"{field} of {term_text(start)}" if field else term_text(start)
    elif (owner := owner_of(start[1:-1])) != record:
        where = f"{field} of {term_text(f'<{owner}>')}" if field else term_text(start)
    else:
        where = field or "the record"
    return f"{where}: {problem_text(graph, traced)}{_misplaced(graph, traced, data)}"
