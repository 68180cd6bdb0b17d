"""IRIs, and the short names that users may write for them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from pyoxigraph import NamedNode

from graphknow.errors import Invalid, LimitExceeded, shown
from graphknow.model import limits
from graphknow.model.context import AGENT, ENTITY, FIELD, PREFIXES, TYPE, expand_prefix


class IRI(str):
    """A `str` that binds as an IRI when it is passed to a query."""

    __slots__ = ()


COMMON_GRAPH = IRI("graph:facts")
REGISTRY_GRAPH = IRI("graph:registry")
AUDIT_GRAPH = IRI("graph:sharing-audit")
SYSTEM_GRAPHS = frozenset({REGISTRY_GRAPH, AUDIT_GRAPH})
PRIVATE_GRAPHS = "graph:agent/"
# The projection's own graphs stand under this prefix; no user's graph may.
COMPANION_GRAPHS = "urn:graphknow:graph:"
OPERATOR = IRI(AGENT + "operator")

_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_DERIVED = re.compile(r"#(?:.*/)?gk:")
_NEEDS_CARE = re.compile(r"[^A-Za-z0-9_.\-]")
_EMPTY_KEY = "~"


def checked(text: object, field: str) -> IRI:
    """`text` if it is an absolute IRI. Every IRI passes here before it is written into RDF text."""
    if not isinstance(text, str):
        raise Invalid(f"{field}: expected an IRI as text, not {shown(text)}.")
    if len(text) > limits.IRI_LENGTH:
        raise LimitExceeded(f"{field}: an IRI has at most {limits.IRI_LENGTH:,} characters. Shorten it.")
    try:
        NamedNode(text)
    except ValueError as error:
        raise Invalid(
            f"{field}: {shown(text)} is not a valid IRI ({_printable(str(error))}). "
            "Write one such as iri://entity/acme, with spaces as %20."
        ) from None
    return IRI(text)


def _printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)


def encode_key(key: str) -> str:
    """A JSON key as the tail of an IRI. Letters of any script stay; no two keys meet."""
    return _NEEDS_CARE.sub(_encode_character, key) or _EMPTY_KEY


def _encode_character(match: re.Match[str]) -> str:
    character = match[0]
    # Marks and digits count as identifier characters; IRIs exclude the variation selectors' plane.
    if "\xa0" <= character < "\U000e0000" and ("a" + character).isidentifier():
        return character
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))


def decode_key(tail: str) -> str:
    from urllib.parse import unquote

    return "" if tail == _EMPTY_KEY else unquote(tail)


@lru_cache(maxsize=8192)
def field_iri(key: str) -> str:
    """The predicate of a key in a payload or a document."""
    if len(key) > limits.KEY_LENGTH:
        raise LimitExceeded(f"the key {shown(key)} has over {limits.KEY_LENGTH:,} characters. Shorten it.")
    return FIELD + encode_key(key)


def id_in(value: object) -> object:
    """The id of a fact, a hit or the like, which may be passed in its place. Anything else stays as it is."""
    id = getattr(value, "id", None)
    return id if isinstance(id, IRI) else value


def resolve(value: object, namespace: str, field: str) -> IRI:
    """An IRI, a prefixed name, or a short name in `namespace`. Space around it is no part of it."""
    if not isinstance(value, str):
        value = id_in(value)
    if not isinstance(value, str) or not value.strip():
        raise Invalid(f"{field}: expected a name or an IRI as text, not {shown(value)}.")
    return _resolve(value.strip(), namespace, field)


@lru_cache(maxsize=8192)
def _resolve(text: str, namespace: str, field: str) -> IRI:
    # No IRI has a space after its scheme, so "Acme: Europe" is a name.
    if len(text) > limits.IRI_LENGTH or (":" in text and text.partition(":")[2][:1] != " "):
        return checked(FIELD + text[1:] if text[0] == ":" else expand_prefix(text), field)
    if _UUID.fullmatch(text) and namespace == ENTITY:
        return IRI("urn:uuid:" + text.lower())
    if namespace != FIELD:
        # macOS writes é as two characters. A field keeps the spelling of its key.
        text = unicodedata.normalize("NFC", text)
    return checked(namespace + "/".join(encode_key(part) if part else "" for part in text.split("/")), field)


def type_iri(value: object, field: str = "type") -> IRI:
    return resolve(value, TYPE, field)


def entity_iri(value: object, field: str = "subject") -> IRI:
    return resolve(value, ENTITY, field)


def agent_iri(value: object, field: str = "agent") -> IRI:
    return resolve(value, AGENT, field)


def acting_agent(value: object) -> IRI:
    """An agent that a handle or a grant can be for."""
    agent = agent_iri(value)
    if agent in (OPERATOR, agent_iri("*")):
        raise Invalid(f"agent: the name {shown(value)} is reserved. To be the operator, name no agent.")
    return agent


def record_id(value: object, field: str = "id") -> IRI:
    """The id of a fact or document: an IRI, or a bare UUID."""
    if not isinstance(value, str):
        value = getattr(value, "urn", None) or id_in(value)
    if isinstance(value, str):
        if ":" in value:
            return checked(expand_prefix(value), field)
        if _UUID.fullmatch(value):
            return IRI("urn:uuid:" + value.lower())
    raise Invalid(f"{field}: {shown(value)} is neither an IRI nor a UUID. Write one such as iri://fact/42.")


def private_graph(agent: str) -> IRI:
    """The graph of what `agent` writes with graph="private"."""
    name = agent.removeprefix(AGENT)
    return IRI(PRIVATE_GRAPHS + (agent if ":" in name else name))


def graph_iri(value: object, agent: str | None) -> IRI:
    """The graph that a caller means by `graph=`: None is the common one, "private" the caller's own."""
    if value is None:
        return COMMON_GRAPH
    if isinstance(value, str) and value.strip() == "private":
        if agent is None:
            raise Invalid('graph: "private" is an agent\'s own graph. Act as an agent, or name the graph.')
        return private_graph(agent)
    return resolve(value, "graph:", "graph")


def derived(owner: str, part: str) -> str:
    """The IRI of a node that exists only inside the record `owner`, such as its payload."""
    return f"{owner}/gk:{part}" if "#" in owner else f"{owner}#gk:{part}"


def is_derived(iri: str) -> bool:
    return "gk:" in iri and _DERIVED.search(iri) is not None


def owner_of(iri: str) -> str:
    """The record that a derived node belongs to; any other IRI is its own owner."""
    if not is_derived(iri):
        return iri
    base, _, fragment = iri.partition("#")
    return base if fragment.startswith("gk:") else f"{base}#{fragment.partition('/gk:')[0]}"


def compact(iri: str, prefixes: Mapping[str, str] = PREFIXES) -> str:
    """The prefixed form of an IRI, for people to read. Every command takes it back."""
    if iri.startswith(FIELD):
        return ":" + iri[len(FIELD) :]
    for prefix, namespace in prefixes.items():
        if iri.startswith(namespace) and not iri.startswith("//", len(namespace)):
            return f"{prefix}:{iri[len(namespace) :]}"
    return iri


def split_iris(text: str) -> list[str]:
    """`str.split` would also cut at a no-break space, which an IRI may hold."""
    return re.findall(r"\S+", text, re.ASCII)
