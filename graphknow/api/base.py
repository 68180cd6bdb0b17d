"""What the parts of the public surface stand on."""

from __future__ import annotations

from graphknow.features.engine import Caller


class Part:
    """A group of methods: of the handle itself, or of one of its attributes, such as `kg.shares`.

    They import their feature when first called, so that a short-lived process loads only what it uses.
    """

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
