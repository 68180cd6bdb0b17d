"""A look at a write before it is committed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Self, TypeVar

from graphknow.declaration import Part

if TYPE_CHECKING:
    from graphknow.model.results.preview import Preview

T = TypeVar("T")


class ReviewApi(Part):
    def review(self, write: Callable[[Self], T], check: Callable[[Preview], object]) -> T:
        """Calls `write` with a handle whose changes are shown to `check` just before each commit.

        If `check` raises, that commit is not made. Other writers wait for it, so it must be quick, and must
        not use the store. A call that changes nothing is not shown.
        """
        from graphknow.features.review.preview import preview_of

        return write(type(self)(self._caller._replace(review=lambda tx: check(preview_of(tx)))))
