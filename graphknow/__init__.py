"""The knowledge store that a team of AI agents shares: validated facts in, SPARQL out."""

from __future__ import annotations

import sys

if sys.platform == "win32":
    raise ImportError(
        "graphknow does not support Windows: it needs POSIX file locks. Run it in WSL or Docker."
    )

from graphknow.api import KnowledgeGraph, open
from graphknow.errors import (
    Conflict,
    Denied,
    GraphknowError,
    Invalid,
    LimitExceeded,
    NotFound,
    QueryError,
    StoreError,
)
from graphknow.model.fact import Document, Fact
from graphknow.model.iri import IRI
from graphknow.model.source import Source
from graphknow.model.terms import BlankNode, Literal
from graphknow.model.times import Duration

__all__ = [
    "IRI",
    "BlankNode",
    "Conflict",
    "Denied",
    "Document",
    "Fact",
    "GraphknowError",
    "Invalid",
    "KnowledgeGraph",
    "LimitExceeded",
    "Literal",
    "NotFound",
    "QueryError",
    "Source",
    "StoreError",
    "connect",
    "open",
]


def connect(url: str, token: str | None = None, *, timeout: Duration = 120) -> KnowledgeGraph:
    """Returns a handle on the store that is served at `url`. It has the same methods as a local handle.

    It acts as the agent of `token`, which is by default $GRAPHKNOW_TOKEN. `timeout` is how long a call waits
    for a server that has gone silent.
    """
    from graphknow.api import client

    return client.connect(url, token, timeout)


def __getattr__(name: str) -> object:
    if name == "jsonld":
        from importlib import import_module

        return import_module(f"{__name__}.jsonld")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
