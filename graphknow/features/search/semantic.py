"""Turns search by meaning on and off. The choice of model is the rule ("semantic", "model")."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from weakref import WeakKeyDictionary

from graphknow.caller import Caller, Engine
from graphknow.errors import Invalid, shown
from graphknow.features.search import embedding
from graphknow.formats.files import PathLike, folder_of
from graphknow.model.result import Result
from graphknow.store.events.rules import RuleRemoved, RuleSet
from graphknow.store.transaction import Transaction
from graphknow.store.view import View

Progress = Callable[[Sequence[int]], Iterable[int]]

_KIND, _KEY = "semantic", "model"
_given: WeakKeyDictionary[Engine, embedding.Given] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class SemanticStatus(Result):
    """`model` is None while it is off. The counts are of the records and labels that the caller may read."""

    model: str | None
    embedded: int = 0
    waiting: int = 0


def model_of(view: View) -> str | None:
    """Today's, for a view of the past too."""
    return view.at(view.head, view.now).from_rules(_model)


def model_for(caller: Caller, view: View) -> embedding.Model | None:
    """The function that `open` was given comes before the store's model."""
    engine = caller.engine
    if engine.embedder is None:
        return embedding.Local(name) if (name := model_of(view)) else None
    return _given.get(engine) or _given.setdefault(engine, embedding.Given(engine.embedder))


def _model(view: View) -> str | None:
    return next((os.fsdecode(rule.body) for rule in view.rules(_KIND)), None)


def _choose(caller: Caller, model: str | None) -> None:
    from graphknow.features.search.vectors import cache_folder
    from graphknow.store.indexes import vector_cache

    def decide(tx: Transaction) -> str | None:
        tx.access.require_operator("turn semantic search on or off")
        if model != model_of(tx):
            chosen = RuleSet(kind=_KIND, key=_KEY, body=os.fsencode(model)) if model else None
            tx.append([chosen or RuleRemoved(kind=_KIND, key=_KEY)])
        return model and vector_cache.file_name(tx, model)

    vector_cache.remove(cache_folder(caller), but=caller.write(decide))


def enable(caller: Caller, given: PathLike | None, progress: Progress | None) -> SemanticStatus:
    caller.require_present()
    with caller.read() as view:
        view.access.require_operator("turn semantic search on or off")
        given = (model_of(view) or embedding.DEFAULT_MODEL) if given is None else given
    if not isinstance(given, str | os.PathLike) or given == "":
        raise Invalid(f"model: expected a model's name or folder, not {shown(given)}.")
    folder = folder_of(given, "model")
    model = str(folder) if folder.is_dir() else os.fspath(given)
    embedding.download(model)
    _choose(caller, model)
    return update(caller, progress)


def disable(caller: Caller) -> SemanticStatus:
    _choose(caller, None)
    return SemanticStatus(None)


def update(caller: Caller, progress: Progress | None) -> SemanticStatus:
    from graphknow.features.search.vectors import BATCH, Embedder

    with caller.read() as view:
        model = model_for(caller, view)
    if model is None:
        raise Invalid("semantic search is off. The operator turns it on with `graphknow semantic enable`.")
    embedder = Embedder(caller, model)
    batches = range(ceil(embedder.counts()[1] / BATCH))
    for _ in progress(batches) if progress else batches:
        embedder.embed_latest()
    return status(caller)


def status(caller: Caller) -> SemanticStatus:
    from graphknow.features.search.vectors import Embedder

    with caller.read() as view:
        model = model_for(caller, view)
    return SemanticStatus(model.name, *Embedder(caller, model).counts()) if model else SemanticStatus(None)
