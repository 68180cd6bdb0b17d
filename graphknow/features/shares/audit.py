"""`shares.list` and `shares.audit`."""

from __future__ import annotations

from operator import itemgetter

from graphknow.features.engine import Caller
from graphknow.ledger import shares
from graphknow.ledger.view import View
from graphknow.model.iri import agent_iri, record_id
from graphknow.model.results.sharing import AuditEntry, Share
from graphknow.model.times import EARLIEST, LATEST, parse_moment


def _selection(view: View, iri: object, agent: object) -> shares.Selection:
    return shares.known(
        view, None if iri is None else record_id(iri, "iri"), None if agent is None else agent_iri(agent)
    )


def list_shares(caller: Caller, iri: object, agent: object, history: bool) -> list[Share]:
    with caller.read() as view:
        loans = sorted(shares.loans(view, _selection(view, iri, agent)), reverse=True)
        return [loan.share(view.now) for loan in loans if history or loan.state(view.now) == "active"]


def audit(caller: Caller, iri: object, agent: object, since: object, until: object) -> list[AuditEntry]:
    with caller.read() as view:
        start = EARLIEST if since is None else parse_moment(since, "since", view.now)
        end = LATEST if until is None else parse_moment(until, "until", view.now, end_of_day=True)
        selection = _selection(view, iri, agent)
        placed = [each for loan in shares.loans(view, selection) for each in loan.milestones(view.now)]
        placed += shares.reads(view, selection)
    return [entry for time, _, entry in sorted(placed, key=itemgetter(0, 1)) if start <= time <= end]
