"""What is known of one entity."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

from graphknow.declaration import Arg, Infer, Node, Part, reads
from graphknow.model.times import Moment


class AboutApi(Part):
    @reads
    def about(
        self,
        name: Node,
        budget: Annotated[int, Arg("The most tokens that the text may take.", "TOKENS")] = 500,
        hops: Annotated[int, Arg("1 is the entity itself, and 2 adds those that it is linked with.")] = 1,
        valid_at: Annotated[Moment | None, Arg("As things stood in the world at this time.")] = None,
        *,
        infer: Infer = None,
        count_tokens: Callable[[str], int] | None = None,
    ) -> str:
        """An entity's values and links in both directions, as text for a prompt of at most `budget` tokens.

        What is current and confident comes first. Former values, disputes and taint are marked, and many
        links with one predicate are summed up. Each line starts with a short id that other calls accept.
        With `infer`, what follows about the entity comes last, in lines that start with [inferred].
        """
        from graphknow.features.about.about import about

        return about(self._caller.inferring(infer), name, budget, hops, valid_at, count_tokens)
