"""`about`: chooses the lines that fit the budget, one hop after another."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile, zip_longest
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Invalid, NotFound, shown
from graphknow.features.about.lines import Line, summary, triple_text
from graphknow.features.entities.new_names import known_like
from graphknow.features.facts.given_ids import given_node
from graphknow.features.search.recall import Count, read_budget
from graphknow.model.scope import read_outlook
from graphknow.model.text.prompt import shown_name
from graphknow.store import records
from graphknow.store.entity_groups import Group, Groups, Phase, Said
from graphknow.store.neighbours import Neighbours
from graphknow.store.short_ids import ShortIds
from graphknow.store.view import View

MOST_HOPS = 5
MORE = "(more did not fit)"
# No line with an id takes fewer tokens.
_SMALLEST_LINE = 16
# In characters. A longer line that does not fit gives way to the next.
_LONG_LINE = 120
_MOST_LINES = 20_000
# So many lines of each group come before the rest of any.
_EXAMPLES = 3
_ALIASES_NAMED = 5


class _Page:
    def __init__(self, view: View, time: int | None, budget: int, count: Count) -> None:
        self._view = view
        # Whoever asks about a time wants things as they stood then.
        self._shows_future = time is None
        self._time = view.now if time is None else time
        self._count = count
        self._room = budget - count(MORE)
        self._groups = Groups(view, self._time, self._most)
        self._ids = ShortIds(view)
        self._shown: set[Hashable] = set()
        self.lines: list[str] = []
        self.is_full = self._is_partial = False

    @property
    def _most(self) -> int:
        return min(max(self._room, 0) // _SMALLEST_LINE + 1, _MOST_LINES)

    @property
    def has_more(self) -> bool:
        return self.is_full or self._is_partial or self._groups.are_partial

    def take(self, text: str) -> bool:
        """Whether there is room for the line."""
        if (cost := self._count(text + "\n")) > self._room:
            self.is_full = True
            return False
        self._room -= cost
        return True

    def describe(self, entity: str, leaves_room: bool, own: Iterable[Said] = ()) -> list[str]:
        """Adds an entity's lines, and gives those that its current ones lead to.

        With `leaves_room`, a group that is summed up gets only a few examples.
        """
        view, most = self._view, self._most
        groups = self._groups.of(view.aliases.names(entity))
        groups = [group for group in groups if self._shows_future or group.phase != Phase.FUTURE]
        groups.sort(key=lambda group: (group.phase, group.doubt, -group.size, group.name, group.way))
        self._is_partial |= len(groups) > most
        share = max(min(most, 2 * most // max(len(groups), 1)), _EXAMPLES)
        # Each line with its claim to the room, and its place on the page.
        wanted: list[tuple[Any, Any, Line | Group]] = []
        wanted += [((-1,), (-1,), Line(view, said, self._time)) for said in own]
        for group in groups[:most]:
            is_large = group.size > min(share, max(most // 2, _EXAMPLES))
            if is_large:
                wanted.append(((group.phase > Phase.CURRENT, -1, -group.size), (group.phase, 1), group))
            few = is_large and (leaves_room or group.phase != Phase.CURRENT)
            for rank, line in enumerate(self._lines(group, _EXAMPLES if few else share)):
                is_extra = is_large and rank >= _EXAMPLES
                claim = 2 if is_extra else line.phase > Phase.CURRENT, rank >= _EXAMPLES, line.order
                wanted.append((claim, (line.phase, 0, line.order), line))
        return self._place(entity, sorted(wanted, key=lambda each: each[0]))

    @contextmanager
    def followed_by(self, texts: list[str]) -> Iterator[None]:
        """These lines come after those that are added meanwhile, and have up to a third of the room."""
        kept = min(sum(self._count(text + "\n") for text in texts[: self._most]), max(self._room, 0) // 3)
        self._room -= kept
        yield
        self._room += kept
        self.lines += takewhile(self.take, texts)

    def _lines(self, group: Group, most: int) -> list[Line]:
        # Only the view knows which of an exclusive group have ended, so more of those are read.
        found = group.best(max(most, self._most) if group.is_exclusive else most)
        lines = [Line(self._view, said, self._time) for said in found]
        new = [line for line in lines if line.key not in self._shown]
        return sorted(new, key=lambda line: line.order)[:most]

    def _place(self, entity: str, wanted: list[tuple[Any, Any, Line | Group]]) -> list[str]:
        placed, onward = [], list[str]()
        for _, place, each in wanted:
            if isinstance(each, Group):
                text = summary(entity, each)
            elif each.key in self._shown or (same := each.sameness()) in self._shown:
                continue
            else:
                self._shown |= {each.key, same}
                text = each.text(self._ids)
            if self.take(text):
                placed.append((place, text))
                onward += each.nodes() if isinstance(each, Line) and each.phase == Phase.CURRENT else ()
            elif len(text) <= _LONG_LINE or self._room < _SMALLEST_LINE:
                break
        self.lines += [text for _, text in sorted(placed, key=lambda each: each[0])]
        return onward


def _heading(names: list[str]) -> str:
    aliases = [shown_name(name) for name in names[1 : _ALIASES_NAMED + 1]]
    aliases += [f"{len(names) - 1 - _ALIASES_NAMED} more"] * (len(names) > _ALIASES_NAMED + 1)
    return f"About {shown_name(names[0])}" + f" (also {'; '.join(aliases)})" * bool(aliases) + ":"


def _unknown(view: View, iri: str) -> NotFound:
    like = [shown(shown_name(each.names[1])) for each in known_like(view, iri)]
    cure = f"Did you mean {' or '.join(like)}?" if like else "Check the name, or search for it."
    return NotFound(f"there is no entity {shown(shown_name(iri))}. {cure}")


def _inferred(caller: Caller, iri: str) -> list[str]:
    """One line for each predicate comes before the second for any."""
    from graphknow.features.inference.inferred import as_it_stands, inferred

    groups: dict[Any, list[Any]] = {}
    for triple in inferred(as_it_stands(caller), iri):
        groups.setdefault(triple[1], []).append(triple)
    triples = [each for rank in zip_longest(*groups.values()) for each in rank if each]
    return [f"[inferred] {triple_text(*each)}" for each in triples[:_MOST_LINES]]


def about(
    caller: Caller, name: object, budget: int, hops: int, valid_at: object, count: Callable[[str], int] | None
) -> str:
    count = read_budget(budget, count)
    if type(hops) is not int or not 1 <= hops <= MOST_HOPS:
        raise Invalid(f"hops: expected a whole number from 1 to {MOST_HOPS}, not {shown(hops)}.")
    iri = given_node(caller, name, "name")
    follows = _inferred(caller.asking(valid_at, None), iri) if caller.infers() else []
    with caller.read() as view:
        page = _Page(view, read_outlook(valid_at, None, view.now).valid_at, budget, count)
        names, stored = view.aliases.names(iri), [each for each in records.by_id(view, iri) if each.body]
        if not (stored or follows or any(Neighbours(view).is_named(each, view.seq + 1) for each in names)):
            raise _unknown(view, iri)
        if page.take(heading := _heading(names)):
            page.lines.append(heading)
        own = [
            Said(each) for each in stored if each.header["kind"] == "fact" and not view.status(each).reason
        ]
        level, seen = [names[0]], {names[0]}
        for hop in range(hops):
            onward = []
            for entity in level:
                if not page.is_full:
                    with page.followed_by([] if hop else follows):
                        onward += page.describe(entity, hop + 1 < hops or len(level) > 1, () if hop else own)
            level = [each for each in dict.fromkeys(map(view.aliases.canonical, onward)) if each not in seen]
            seen.update(level)
    lines, has_more = page.lines, page.has_more
    # A tokenizer may count the whole as more than its parts.
    while count(text := "\n".join([*lines, *[MORE] * has_more])) > budget and lines:
        lines, has_more = lines[:-1], True
    return text if lines else ""
