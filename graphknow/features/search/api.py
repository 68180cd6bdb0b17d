"""Asking in words."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Unpack

from graphknow.declaration import LOCAL, Arg, Part, reads, writes
from graphknow.formats.files import PathLike

if TYPE_CHECKING:
    from graphknow.features.search.semantic import Progress, SemanticStatus
    from graphknow.model.filters import Filters
    from graphknow.model.results.hit import Hit


Words = Annotated[str, Arg("A question or keywords. There is no syntax.")]
UsesModel = Annotated[bool, Arg("Match by meaning too, if the store has a model.")]


class Semantic(Part):
    def enable(
        self, model: PathLike | None = None, *, progress: Annotated[Progress | None, LOCAL] = None
    ) -> SemanticStatus:
        """For the operator: fetches a sentence-transformers model, embeds the store, and turns it on.

        `model` is a name on the Hugging Face Hub, or a folder. `progress` wraps the batches, as tqdm does.
        """
        from graphknow.features.search.semantic import enable

        return enable(self._caller, model, progress)

    @writes
    def disable(self) -> SemanticStatus:
        """For the operator: goes back to words alone, and deletes the vectors."""
        from graphknow.features.search.semantic import disable

        return disable(self._caller)

    @writes
    def update(self, *, progress: Annotated[Progress | None, LOCAL] = None) -> SemanticStatus:
        """Embeds all that is waiting, of what the caller may read. A search embeds only the latest."""
        from graphknow.features.search.semantic import update

        return update(self._caller, progress)

    @reads
    def status(self) -> SemanticStatus:
        """The model, if one is on, and how many of the caller's entries are embedded and waiting."""
        from graphknow.features.search.semantic import status

        return status(self._caller)


class SearchApi(Part):
    @reads
    def search(
        self,
        text: Words,
        limit: Annotated[int | None, Arg("At most this many hits.")] = 10,
        *,
        after: Annotated[str | None, Arg("For the next page: the cursor of the last hit.", "CURSOR")] = None,
        semantic: UsesModel = True,
        **filters: Unpack[Filters],
    ) -> list[Hit]:
        """The facts, documents and nodes of loaded RDF that best match the words, under `find`'s filters.

        Any text will do: there is no syntax. `semantic=False` leaves out the model, if the store has one.
        """
        from graphknow.features.search.search import search

        return search(self._caller, text, filters, limit, semantic, after)

    @reads
    def recall(
        self,
        text: Words,
        budget: Annotated[int, Arg("The most tokens that the text may take.", "TOKENS")] = 1000,
        *,
        count_tokens: Callable[[str], int] | None = None,
        semantic: UsesModel = True,
        **filters: Unpack[Filters],
    ) -> str:
        """The best matches as text for a prompt, of at most `budget` tokens.

        If no word matches, it has the newest records that pass the filters, and without filters it is empty.
        Duplicates are folded, and tainted and disputed facts are marked. `count_tokens` takes the place
        of an estimate that errs high.
        """
        from graphknow.features.search.recall import recall

        return recall(self._caller, text, budget, count_tokens, filters, semantic)

    @property
    def semantic(self) -> Semantic:
        """Search by meaning, with a local model."""
        return Semantic(self._caller)
