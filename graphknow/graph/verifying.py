"""Compares a projection with one that is built afresh from the ledger."""

from __future__ import annotations

from pathlib import Path

import pyoxigraph as ox

from graphknow.graph import quads
from graphknow.graph.changes import Changes
from graphknow.graph.places import is_place
from graphknow.ledger.view import View
from graphknow.model.iri import SYSTEM_GRAPHS


def first_difference(store: ox.Store, view: View, folder: Path) -> str | None:
    fresh = ox.Store(folder / "graph")
    for piece in Changes(view, {}).since(0, view.now, clock_matters=False):
        quads.insert_in_bulk(fresh, "".join(piece.added))
    for quad in fresh:
        if quad not in store:
            return f"it lacks a triple about {quad.subject}"
    for graph in store.named_graphs():
        if is_place(graph.value) and graph.value not in SYSTEM_GRAPHS:
            for quad in store.quads_for_pattern(None, None, None, graph):
                if quad not in fresh:
                    return f"it has a triple too many about {quad.subject}"
    return None
