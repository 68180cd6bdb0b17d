"""Keeping and forgetting. All of it is the operator's."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from graphknow.declaration import LOCAL, Arg, Part, writes
from graphknow.errors import Invalid
from graphknow.model.times import Duration

if TYPE_CHECKING:
    from graphknow.features.maintenance.check import Checked
    from graphknow.features.maintenance.erase import Erased
    from graphknow.features.maintenance.forget import Forgotten
    from graphknow.features.maintenance.prune import Pruned


class MaintenanceApi(Part):
    def backup(self, path: str | PathLike[str]) -> Path:
        """Copies the store, as it stands at one moment, to a new folder that opens as a store."""
        from graphknow.features.maintenance.backup import backup

        return backup(self._caller, path)

    @writes
    def check(self) -> Checked:
        """Verifies the hash chain and each document, replays the events, and compares the graph with them."""
        from graphknow.features.maintenance.check import check

        return check(self._caller)

    @writes
    def erase(
        self,
        id: Annotated[str | list[str], Arg("The ids of facts, documents or graphs.", "ID", key="ids")],
        *more: str,
        graph: Annotated[
            str | None, Arg("Erase only the copy in this graph. Default: in every graph.", "NAME")
        ] = None,
    ) -> Erased:
        """Removes the content of facts and documents from every file of the store, with all their versions.

        Ids, types, producers, times and links stay as tombstones. The IRI of a graph erases all the RDF that
        was ever loaded into it. Any other IRI erases the loaded triples, intents, registered entries and
        subscription filters that name it. It rewrites the ledger, so give many ids to one call.
        """
        from graphknow.features.maintenance.erase import erase

        if id == [] and not more:
            raise Invalid("ids: it is empty. Name what to erase.")
        return erase(self._caller, [*id, *more] if isinstance(id, list) else [id, *more], graph)

    @writes
    def forget(
        self,
        name: Annotated[str, Arg("The name or IRI of a person, or of another entity.", "NAME")],
        aliases: Annotated[
            list[str] | tuple[str, ...] | None, Arg("Its other names, beyond those that were merged.", "NAME")
        ] = (),
        dry_run: Annotated[bool, Arg("List what would go, and change nothing.")] = False,
    ) -> Forgotten:
        """Removes an entity permanently, so that its name is in no file of the store.

        It erases the records whose subject or link is the entity, and the loaded triples that name it,
        history included. Anywhere else a pseudonym takes the place of the name, in text and in ids.
        """
        from graphknow.features.maintenance.forget import forget

        return forget(self._caller, name, () if aliases is None else aliases, bool(dry_run))

    @writes
    def prune(
        self,
        older_than: Annotated[Duration, Arg("How long they must have been deprecated, such as 90d.")],
        dry_run: Annotated[bool, Arg("Tell what would go, and change nothing.")] = False,
        *,
        progress: Annotated[Callable[[float], object] | None, LOCAL] = None,
    ) -> Pruned:
        """Erases the records that have long been deprecated, and gives their space back to the disk.

        A record stays if anything live derives from it. `progress` is told what fraction is done.
        """
        from graphknow.features.maintenance.prune import prune

        return prune(self._caller, older_than, bool(dry_run), progress)
