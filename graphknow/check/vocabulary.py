"""The terms that a shapes file may use. The engines pass over a misspelt one, and so would check nothing."""

from __future__ import annotations

from collections.abc import Collection

from graphknow.check.triples import sh
from graphknow.errors import Invalid, did_you_mean, nearest, shown
from graphknow.model.context import FACT, FACT_TERMS, GK, INDEX, NULL, RELATION, SH, XSD

_CONSTRAINTS = [
    "class", "datatype", "nodeKind", "minCount", "maxCount", "minExclusive", "minInclusive", "maxExclusive",
    "maxInclusive", "minLength", "maxLength", "pattern", "languageIn", "uniqueLang", "equals", "disjoint",
    "lessThan", "lessThanOrEquals", "not", "and", "or", "xone", "node", "property", "qualifiedMinCount",
    "qualifiedMaxCount", "closed", "hasValue", "in",
]  # fmt: skip
_PREDICATES = frozenset(_CONSTRAINTS).union([
    "targetClass", "targetNode", "targetSubjectsOf", "targetObjectsOf", "path", "alternativePath",
    "inversePath", "zeroOrMorePath", "oneOrMorePath", "zeroOrOnePath", "flags", "ignoredProperties",
    "qualifiedValueShape", "qualifiedValueShapesDisjoint", "severity", "message", "deactivated", "name",
    "description", "order", "group", "defaultValue", "suggestedShapesGraph",
    "shapesGraph", "sparql", "select", "ask",
    "prefixes", "declare", "prefix", "namespace", "parameter", "optional", "labelTemplate", "validator",
    "nodeValidator", "propertyValidator",
])  # fmt: skip
_VALUES = frozenset(f"{name[0].upper()}{name[1:]}ConstraintComponent" for name in _CONSTRAINTS).union([
    "Shape", "NodeShape", "PropertyShape", "PropertyGroup", "Violation", "Warning", "Info", "Severity", "IRI",
    "BlankNode", "Literal", "BlankNodeOrIRI", "BlankNodeOrLiteral", "IRIOrLiteral", "ConstraintComponent",
    "Parameter", "PrefixDeclaration", "SPARQLConstraint", "SPARQLAskValidator", "SPARQLSelectValidator",
])  # fmt: skip
_TAKES_VALUE = (sh("severity"), sh("nodeKind"))
_BEYOND_CORE = ("target", "rule", "values", "expression", "js", "entailment", "SPARQLFunction", "SPARQLRule")
_DATATYPES = [
    "string", "boolean", "decimal", "integer", "double", "float", "date", "time", "dateTime", "dateTimeStamp",
    "gYear", "gMonth", "gDay", "gYearMonth", "gMonthDay", "duration", "yearMonthDuration", "dayTimeDuration",
    "byte", "short", "int", "long", "unsignedByte", "unsignedShort", "unsignedInt", "unsignedLong",
    "positiveInteger", "nonNegativeInteger", "negativeInteger", "nonPositiveInteger", "hexBinary",
    "base64Binary", "anyURI", "language", "normalizedString", "token", "NMTOKEN", "Name", "NCName",
]  # fmt: skip
_OURS = [
    iri.removeprefix(GK) for iri in (*FACT_TERMS.values(), FACT, RELATION, NULL, INDEX) if iri.startswith(GK)
]


def check_terms(subject: str, predicate: str, value: str) -> None:
    _check_shacl(predicate, _PREDICATES)
    _check_shacl(value, _VALUES if predicate in _TAKES_VALUE else _VALUES | _PREDICATES)
    if predicate == sh("datatype") and value.startswith(XSD, 1):
        name = value[1 + len(XSD) : -1]
        if name not in _DATATYPES:
            raise Invalid(f"xsd:{name} is not a datatype.{_suggestion('xsd', name, _DATATYPES)}")
    name = value[1 + len(GK) : -1]
    if value.startswith(GK, 1) and name not in _OURS and (meant := nearest(name, _OURS, cutoff=0.8)):
        raise Invalid(f"gk:{name} is not a term of the store. Did you mean gk:{meant}?")


def _check_shacl(term: str, known: Collection[str]) -> None:
    if term.startswith(SH, 1):
        name = term[1 + len(SH) : -1]
        if name in _BEYOND_CORE:
            raise Invalid(f"sh:{name} is beyond SHACL Core and SHACL-SPARQL, and would not run. Take it out.")
        if name and name not in known:
            raise Invalid(f"sh:{name} is not a SHACL term in this place.{_suggestion('sh', name, known)}")
    elif (
        term[0] == "<"
        and "w3.org/ns/shacl" in term
        and not term.endswith("/shacl>")
        and "/shacl-" not in term
    ):
        raise Invalid(f"{shown(term)} is not in SHACL's namespace. Declare sh: as <{SH}>.")


def _suggestion(prefix: str, name: str, known: Collection[str]) -> str:
    return did_you_mean(name, known).replace("mean ", f"mean {prefix}:") or " Check its spelling."
