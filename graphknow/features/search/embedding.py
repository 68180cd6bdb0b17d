"""Turns text into vectors with a local model, or with the user's own function."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from graphknow.errors import Invalid, StoreError, needs_extra, shown

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from graphknow.caller import Embed

    Vectors = NDArray[np.float32]

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Small models read a few hundred tokens, so more text would only be tokenised and dropped.
_LONGEST_TEXT = 4000
_PROBE = "Which model turns these 9 words into a vector?"
_PROBE_BITS = 24


class Model(ABC):
    @property
    @abstractmethod
    def name(self) -> str:
        """Vectors are kept under it, so two models never share one."""

    @abstractmethod
    def __call__(self, texts: Sequence[str]) -> Vectors:
        """One vector of length 1 for each text."""


class Local(Model):
    """A sentence-transformers model on this machine, which is loaded when it is first called."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    def __call__(self, texts: Sequence[str]) -> Vectors:
        return loaded(self._name)(texts)


class Given(Model):
    """The function that `open` was given."""

    def __init__(self, embed: Embed) -> None:
        self._embed = embed
        # It may not be safe for threads.
        self._lock = threading.Lock()

    @cached_property
    def name(self) -> str:
        """A function is known by what it gives. Only signs count, so that rounding does not change it."""
        import numpy as np

        (vector,) = self([_PROBE])
        signs = np.random.RandomState(0).normal(size=(_PROBE_BITS, len(vector))) @ vector > 0
        own = getattr(self._embed, "__qualname__", type(self._embed).__qualname__)
        return f"{own} ({len(vector)} dimensions, {np.packbits(signs).tobytes().hex()})"

    def __call__(self, texts: Sequence[str]) -> Vectors:
        import numpy as np

        with self._lock:
            given = self._embed([text[:_LONGEST_TEXT] for text in texts])
        with suppress(TypeError, ValueError):
            found = np.array(list(given), np.float32)
            if found.ndim == 2 and found.size and len(found) == len(texts) and np.isfinite(found).all():
                vectors: Vectors = found / np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1e-30)
                return vectors
        raise Invalid(
            f"embedder: it was given a list of {len(texts)} texts, and must return as many vectors of "
            f"finite numbers, all of one length, not {shown(given)}."
        )


_models: dict[str, Given] = {}


def _load(model: str, *, download: bool) -> Given:
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar
    except ImportError:
        raise StoreError(needs_extra("semantic search", "semantic")) from None
    disable_progress_bar()  # type: ignore[no-untyped-call, unused-ignore]
    transformer = SentenceTransformer(model, device="cpu", local_files_only=not download)
    return Given(partial(transformer.encode, show_progress_bar=False))


def download(model: str) -> None:
    """Fetches a model from the Hugging Face Hub into its cache, unless this machine has it."""
    with suppress(StoreError):
        loaded(model)
        return
    try:
        _models[model] = _load(model, download=True)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise Invalid(
            f"model: cannot load {shown(model)} ({cause}). "
            "Name a sentence-transformers model on the Hugging Face Hub, or a folder that holds one."
        ) from None


def loaded(model: str) -> Model:
    """The model from this machine's disk. Never uses the network."""
    try:
        return _models.get(model) or _models.setdefault(model, _load(model, download=False))
    except (OSError, ValueError):
        raise StoreError(
            f"the model {shown(model)} is not on this machine. "
            "Run `graphknow semantic enable` to fetch it, or `graphknow semantic disable`."
        ) from None
