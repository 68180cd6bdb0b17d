"""What the store says about given nodes, for shapes that look along links."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterator, Mapping

from graphknow.model.iri import owner_of
from graphknow.model.record_rdf import link_range, record_text
from graphknow.store import records
from graphknow.store.view import View

_FEW = 16
_EVERY_LINK = (1, 2**62)
# Each probe is [node, the record that holds it, lowest link, highest link].
_HOLDERS = """
SELECT json_extract(j.value, '$[0]'), r.seq FROM json_each(:probes) j
CROSS JOIN names ON iri = json_extract(j.value, '$[0]')
    AND link BETWEEN json_extract(j.value, '$[2]') AND json_extract(j.value, '$[3]') AND {names}
CROSS JOIN records r NOT INDEXED ON r.seq = record WHERE @live
UNION
SELECT json_extract(j.value, '$[0]'), r.seq FROM json_each(:probes) j
CROSS JOIN records r ON r.id = json_extract(j.value, '$[1]') AND (r.retired IS 'replaced') = 0 WHERE @live
"""


class Neighbourhood:
    """Reads the live records that the caller may read, except those in `without`, by (graph, id).

    Relations are picked by predicate, so the number of a node's other relations costs nothing.
    """

    def __init__(self, view: View, without: Container[tuple[str, str]] = ()) -> None:
        self._view = view
        self._without = without

    def __call__(self, wanted: Mapping[str, Collection[str]]) -> Iterator[str]:
        """Lines about these nodes, among them all that have the wanted `<predicate>`s, or "*" for any."""
        probes: list[tuple[str, str | None, int, int]] = []
        for node, predicates in wanted.items():
            probes.append((node, owner_of(node), 0, 0))
            probes += [
                (node, None, *(_EVERY_LINK if each == "*" else link_range(each))) for each in predicates
            ]
        nodes: dict[int, list[str]] = {}
        view = self._view
        sql = _HOLDERS.format(names=records.unretired_names(view))
        for node, seq in view.execute(sql, probes=records.as_json(probes)):
            nodes.setdefault(seq, []).append(node)
        for record in records.by_seqs(view, nodes) if nodes else ():
            if (record.header["graph"], record.header["id"]) not in self._without:
                yield from _lines_about("\n" + record_text(record, view.status(record)), nodes[record.seq])


def _lines_about(text: str, nodes: list[str]) -> Iterator[str]:
    """For a few nodes, searching a long text is far quicker than splitting it."""
    if len(nodes) > _FEW:
        yield from records.lines_about(text, set(nodes))
        return
    for node in nodes:
        opening = f"\n{node} " if node.startswith("_:") else f"\n<{node}> "
        end = 0
        while (start := text.find(opening, end)) >= 0:
            end = text.index("\n", start + 1)
            yield text[start + 1 : end + 1]
