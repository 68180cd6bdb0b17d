"""Lending a record to one agent."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from graphknow.declaration import Arg, AuditWait, History, HoldingGraph, Id, Part, Since, Until, reads, writes
from graphknow.model.fact import Document, Fact
from graphknow.model.times import Duration

if TYPE_CHECKING:
    from graphknow.model.results.sharing import AuditEntry, Share


OfRecord = Annotated[str | None, Arg("Only this share, or the shares of this record.")]
OfAgent = Annotated[str | None, Arg("Only those that this agent gave or got.")]


class Shares(Part):
    @writes
    def create(
        self,
        iri: Id,
        to: Annotated[str, Arg("The receiver.", "AGENT")],
        ttl: Annotated[Duration | None, Arg("How long it lasts: 600, 90m or 7d. Default: 1h.")] = None,
        fields: Annotated[
            Iterable[str] | Mapping[str, Any] | None, Arg("Lend only these fields: their names, or a frame.")
        ] = None,
        *,
        reference: Annotated[bool, Arg("Share only its id.")] = False,
        graph: HoldingGraph = None,
    ) -> Share:
        """Lets one agent read one fact or document. By default, it can read all of it for an hour.

        To share only some fields, pass a list of names or a frame as `fields`. With `reference`, only the id
        is shared.
        """
        from graphknow.features.shares.lend import create

        return create(self._caller, iri, to, "1h" if ttl is None else ttl, fields, reference, graph)

    @writes
    def resolve(
        self, iri: Annotated[str, Arg("The id of what was lent, or of the share.")], *, wait: AuditWait = None
    ) -> Fact | Document:
        """Reads a shared record, by its id or the share's id. The read is audited."""
        from graphknow.features.shares.borrow import resolve

        return resolve(self._caller, iri, wait)

    @writes
    def revoke(self, id: Annotated[str | Share, Arg("The id of the share.")]) -> Share:
        """Ends a share immediately. Only the operator or the agent that gave it can do this."""
        from graphknow.features.shares.lend import revoke

        return revoke(self._caller, id)

    @reads
    def list(
        self, iri: OfRecord = None, agent: OfAgent = None, *, history: History = False
    ) -> builtins.list[Share]:
        """The active shares that the caller gave or got, newest first. Auditors and the operator see all."""
        from graphknow.features.shares.lend import list_shares

        return list_shares(self._caller, iri, agent, history)

    @reads
    def audit(
        self, iri: OfRecord = None, agent: OfAgent = None, *, since: Since = None, until: Until = None
    ) -> builtins.list[AuditEntry]:
        """Lists what happened to the shares that the caller may see, oldest first.

        `iri` is the id of a share or of a shared record. `agent` is the giver or the receiver.
        """
        from graphknow.features.shares.lend import audit

        return audit(self._caller, iri, agent, since, until)


class SharesApi(Part):
    @property
    def shares(self) -> Shares:
        return Shares(self._caller)
