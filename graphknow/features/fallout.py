"""The facts of a batch that fall because one they link to was refused."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from graphknow.features.admission import Pending
from graphknow.features.rules import rules_of
from graphknow.ledger.neighbourhood import Neighbourhood
from graphknow.ledger.view import View


def fallout(view: View, chunks: Iterable[list[Pending]], refused: Collection[int]) -> dict[int, str]:
    """Why further facts are refused once those at the positions `refused` are left out.

    It follows a chain of links to its end, where writing the batch again would take one link a time.
    """
    gate = rules_of(view).gate
    linkers: dict[str, list[Pending]] = {}
    fallen = []
    for pending in (pending for chunk in chunks for pending in chunk):
        if pending.position in refused:
            fallen.append(pending)
        else:
            for target in gate.links_out(pending.text):
                linkers.setdefault(target, []).append(pending)

    refusals: dict[int, str] = {}
    gone: set[tuple[str, str]] = set()
    while fallen:
        gone.update((each.header["graph"], each.header["id"]) for each in fallen)
        nodes = {node for each in fallen for node in (each.header["id"], *each.detail.get("subjects", ()))}
        shaken = {each.position: each for node in nodes for each in linkers.get(node, ())}
        suspects = [each for position, each in sorted(shaken.items()) if position not in refusals]
        causes = gate.check([each.candidate() for each in suspects], Neighbourhood(view, gone))
        refusals |= {suspects[index].position: cause for index, cause in causes.items()}
        fallen = [suspects[index] for index in causes]
    return refusals
