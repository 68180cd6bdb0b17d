"""`recall`: the best matches as text for a prompt, within a budget."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

from graphknow.caller import Caller
from graphknow.errors import Invalid, shown
from graphknow.features.duplicates import exact
from graphknow.features.search.entries import Entries, is_link, key_of
from graphknow.features.search.search import best_first
from graphknow.model.filters import Criteria
from graphknow.model.record import Record
from graphknow.model.results.hit import MORE, NEWEST
from graphknow.model.sequences import position_of
from graphknow.model.text.tokens import estimate_tokens
from graphknow.store.entity_groups import Said
from graphknow.store.find import matching
from graphknow.store.indexes.text_search import Found, admits
from graphknow.store.view import View

MOST_MATCHES = 2000
# No entry takes fewer tokens, by any tokenizer.
_SMALLEST_ENTRY = 8
# Matches that are read beyond those that can fit, so that duplicates do not crowd out the rest.
_SPARE_MATCHES = 100
_NARROWEST = 60
_LEAST_WIDTH = 400

Count = Callable[[str], int]


def read_budget(budget: int, count: Count | None) -> Count:
    """Checks a budget, and gives the function that counts its tokens."""
    if type(budget) is not int or budget < 0:
        raise Invalid(f"budget: expected a whole number of tokens from 0, not {shown(budget)}.")
    if count is not None and not callable(count):
        raise Invalid(f"count_tokens: expected a function from text to a number, not {shown(count)}.")
    return count or estimate_tokens


def recall(
    caller: Caller, text: str, budget: int, count: Count | None, filters: Mapping[str, Any], semantic: bool
) -> str:
    count = read_budget(budget, count)
    most = min(budget // _SMALLEST_ENTRY + _SPARE_MATCHES, MOST_MATCHES)
    with best_first(caller, text, filters, most, semantic) as (view, criteria, scored):
        matches, opening = [found for found, _ in islice(scored, most + 1)], []
        if not matches and criteria.but(history=None):
            matches, opening = [Found(*each) for each in matching(view, criteria, most + 1)], [NEWEST]
        page = _Page(view, criteria, Entries(view, text), budget, count, opening)
        fits = all(map(page.add, _folded(view, matches[:most])))
        return page.text(more=not fits or len(matches) > most)


def _folded(view: View, matches: list[Found]) -> Iterable[list[Found]]:
    """Facts that say the same, in the place of the best match."""
    groups: dict[Hashable, list[Found]] = {}
    for found in matches:
        key: Hashable = found.key
        record, status = found.record, found.status
        if record.header["kind"] == "fact" and position_of(record) is None:
            item = exact.item_of(view.aliases.resolved(record))
            # Scope and marks are shown once for the group, so they must be the same.
            marks = status.ended, bool(status.taints), status.reason, record.standing.draft
            key = exact.content(item), item.scope, marks
        groups.setdefault(key, []).append(found)
    return groups.values()


class _Line(NamedTuple):
    """The lines of one `block` stand together, in the order of their `position`, under their `heading`."""

    block: int
    position: float
    heading: str
    text: str


class _Page:
    def __init__(
        self, view: View, criteria: Criteria, entries: Entries, budget: int, count: Count, opening: list[str]
    ) -> None:
        self._view, self._criteria, self._entries = view, criteria, entries
        self._budget, self._count, self._opening = budget, count, opening
        self._room = budget - sum(map(count, opening))
        self._lines: list[_Line] = []
        self._blocks: dict[Hashable, int] = {}
        self._shown: set[Hashable] = set()

    def add(self, group: list[Found]) -> bool:
        """Adds a match and its duplicates, if there is room. The most confident speaks for them."""
        entries, path = self._entries, group[0].path
        best = max(group, key=lambda found: found.status.confidence or 0)
        record, others = best.record, [found.record for found in group if found is not best]
        # A fact at the end of a path is the match itself.
        way = path[:-1] if path and path[-1].triple is None else path
        links = [
            said for said in way if is_link(said) and key_of(said) not in self._shown and self._passes(said)
        ]
        if is_link(Said(record)):
            if any(key_of(Said(found.record)) in self._shown for found in group):
                return True
            return self._add_links([*links, Said(record)], others)
        if links and not self._add_links(links, []):
            return False
        if best.node:
            is_told = (
                bool(path) and key_of(path[-1]) in self._shown and not entries.describes(best.node, record)
            )
            return is_told or self._take(partial(entries.node, best.node, record))
        if (position := position_of(record)) is None:
            return self._take(partial(entries.record, record, others))
        block = record.header["graph"], record.header["owner"], record.detail.get("subject")
        return self._take(partial(entries.item, record), block, position, entries.heading(record))

    def _passes(self, said: Said) -> bool:
        """A link that the filters leave out may lead to a match, but is not shown."""
        record = said.record
        node = said.triple.subject.value if record.header["kind"] == "rdf" else None
        return admits(self._view, self._criteria, Found(record, self._view.status(record), node))

    def _add_links(self, links: list[Said], duplicates: list[Record]) -> bool:
        self._shown.update(map(key_of, links))
        return self._take(partial(self._entries.chain, links, duplicates))

    def _take(
        self, write: Callable[[int], str], block: Hashable = None, position: float = 0, heading: str = ""
    ) -> bool:
        room = self._room - (
            self._count(heading + "\n") if heading and (block, heading) not in self._shown else 0
        )
        # One long entry may take about a third of the budget.
        width = max(self._budget, _LEAST_WIDTH)
        while (cost := self._count((text := write(width)) + "\n")) > room:
            if (width := width * 2 // 3) < _NARROWEST:
                return False
        self._room = room - cost
        self._shown.add((block, heading))
        place = len(self._lines) if block is None else self._blocks.setdefault(block, len(self._lines))
        self._lines.append(_Line(place, position, heading, text))
        return True

    def _joined(self, more: bool) -> str:
        texts = list(self._opening)
        for (_, heading), lines in groupby(sorted(self._lines), lambda line: (line.block, line.heading)):
            # A blank line ends a conversation, so that what follows does not seem to be part of it.
            texts += [heading] * bool(heading) + [line.text for line in lines] + [""] * bool(heading)
        return "\n".join(texts + [MORE] * more).rstrip("\n")

    def text(self, *, more: bool) -> str:
        # A tokenizer may count the whole as more than its parts.
        while self._lines and self._count(text := self._joined(more)) > self._budget:
            if len(self._lines) == 1 and self._count(alone := self._joined(False)) <= self._budget:
                return alone
            self._lines.pop()
            more = True
        if not self._lines:
            return MORE if more and self._count(MORE) <= self._budget else ""
        return text
