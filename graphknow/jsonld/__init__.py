"""JSON-LD without a store: keys to IRIs and back, frames, and token budgets."""

from graphknow.jsonld.budget import fit_budget
from graphknow.jsonld.frames import apply_frame, apply_frame_cross_context
from graphknow.jsonld.keys import (
    compact_object_keys,
    context_value,
    expand_frame_properties,
    expand_key,
    expand_object_keys,
    map_field_to_iri,
)
from graphknow.jsonld.terms import CONTEXT_IRI
from graphknow.jsonld.w3c import w3c_frame
from graphknow.model.text.tokens import estimate_tokens

__all__ = [
    "CONTEXT_IRI",
    "apply_frame",
    "apply_frame_cross_context",
    "compact_object_keys",
    "context_value",
    "estimate_tokens",
    "expand_frame_properties",
    "expand_key",
    "expand_object_keys",
    "fit_budget",
    "map_field_to_iri",
    "w3c_frame",
]
