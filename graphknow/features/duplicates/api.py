"""Finding and merging facts that say the same."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

from graphknow.declaration import Arg, Note, Part, Wait, reads, writes

if TYPE_CHECKING:
    from graphknow.features.duplicates.duplicates import Group
    from graphknow.features.duplicates.merge import Merged


Near = Annotated[bool, Arg("Also facts that are only worded alike.")]
Threshold = Annotated[float | None, Arg("The similarity that a pair needs. It implies near.", "0..1")]


class DuplicatesApi(Part):
    @reads
    def duplicates(
        self,
        type: Annotated[str | None, Arg("Of this type.")] = None,
        near: Near = False,
        threshold: Threshold = None,
        **filters: Any,
    ) -> list[Group]:
        """Groups of live facts that say the same, the most alike first. `filters` are those of `find`.

        `near` also suggests those that are only worded alike, and so does a `threshold`: the similarity, up
        to 1, that a pair needs in place of the one that is measured from the data. Only an exact group
        scores 1.
        """
        from graphknow.features.duplicates.duplicates import groups

        return groups(self._caller, near, threshold, {**filters, "type": type})

    @writes
    def merge_duplicates(
        self,
        ids: Annotated[
            Group | Iterable[str] | None,
            Arg("The facts to merge. Default: each group that `duplicates` finds.", "ID"),
        ] = None,
        *,
        keep: Annotated[
            str | None, Arg("The fact to keep. Default: the one that loses nothing.", "ID")
        ] = None,
        near: Annotated[
            bool, Arg("Also facts that differ only in how a sentence is typed, and list the similar ones.")
        ] = False,
        threshold: Threshold = None,
        dry_run: Annotated[bool, Arg("Say what would be merged, and change nothing.")] = False,
        note: Note = None,
        wait: Wait = None,
        **filters: Any,
    ) -> Merged:
        """Keeps one of these facts and supersedes the rest. The kept fact's lineage takes in theirs.

        Without ids, it does so in each group that `duplicates` finds, but only among facts that say the same.
        A fact that is only similar stays, and `.left` says so: name its id to merge it. Two sides of a
        conflict are refused, unless it is only a possible one between rewordings. Unless `keep` names it,
        nothing is merged into a fact that would say less, last less long, or is tainted.
        """
        from graphknow.features.duplicates.merge import merge

        return merge(self._caller, ids, keep, near, threshold, filters, dry_run, note, wait)
