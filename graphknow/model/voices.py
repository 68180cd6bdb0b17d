"""Claims, and which of them are independent: repeats and echoes count as one voice."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from heapq import nsmallest
from typing import Any, NamedTuple, TypeVar

from graphknow.model.fields import link_target

# Bounds the memory for a long chain of summaries, each of which adds a source to all the earlier ones.
ROOTS_COMPARED = 256

K = TypeVar("K", bound=Hashable)


class Claim(NamedTuple):
    """What one fact says that a field's value is."""

    id: str
    agent: str
    value: Any
    key: Hashable
    stated: float | None = None
    # The current confidence: the stated one, or 0.5, as feedback and decay have moved it.
    confidence: float = 0.5
    source_kind: str | None = None
    # How much higher the confidence would be without decay.
    decay: float = 0
    time: int = 0


def value_key(value: Any) -> Hashable:
    """Equal for JSON values that mean the same: 1 and 1.0, or two spellings of a link, but not 1 and true."""
    kind = type(value)
    if kind is bool:
        return ("boolean", str(value))
    if kind is list:
        return ("array", *map(value_key, value))
    if kind is not dict:
        scalar: Hashable = int(value) if kind is float and value.is_integer() else value
        return scalar
    if target := link_target(value):
        return ("link", str(target))
    return ("object", *((name, value_key(value[name])) for name in sorted(value)))


class Origins:
    """Where facts come from in the end. Two facts share an ancestor just when they share a root."""

    def __init__(self, sources: dict[str, list[str]]) -> None:
        self.sources = sources
        self._known: dict[str, tuple[int, tuple[str, ...]]] = {}

    def of(self, fact: str) -> tuple[int, tuple[str, ...]]:
        """How many steps the fact is from its roots, and those roots."""
        known = self._known
        entered = set()
        stack = [fact]
        while stack:
            node = stack[-1]
            if node in known:
                stack.pop()
            elif node not in entered:
                entered.add(node)
                stack += (source for source in self.sources.get(node, ()) if source not in entered)
            else:
                known[stack.pop()] = self._joined(node)
        return known[fact]

    def _joined(self, node: str) -> tuple[int, tuple[str, ...]]:
        # A source that is not known yet closes a cycle, and stands as a root itself.
        above = [self._known.get(source) or (0, (source,)) for source in self.sources.get(node, ())]
        if not above:
            return 0, (node,)
        depth = 1 + max(depth for depth, _ in above)
        if len(above) == 1:
            return depth, above[0][1]
        return depth, tuple(nsmallest(ROOTS_COMPARED, {root for _, roots in above for root in roots}))


def echoes(claims: Sequence[Claim], origins: Origins) -> dict[str, str]:
    """For claims on one side: each one that is no voice of its own, with the voice that it repeats.

    Voices never merge, so a summary that cites two observations leaves them two.
    """

    def originality(claim: Claim) -> tuple[int, int, float]:
        depth, roots = origins.of(claim.id)
        return len(roots), depth, -claim.confidence

    voice_of: dict[Hashable, str] = {}
    found = {}
    newest_first = claims[::-1]
    for claim in sorted(newest_first, key=originality):
        marks = (("agent", claim.agent), *origins.of(claim.id)[1])
        voice = next((voice_of[mark] for mark in marks if mark in voice_of), claim.id)
        for mark in marks:
            voice_of.setdefault(mark, voice)
        if voice != claim.id:
            found[claim.id] = voice
    return found


def by_value(claims: Iterable[Claim]) -> dict[Hashable, list[Claim]]:
    sides: dict[Hashable, list[Claim]] = {}
    for claim in claims:
        sides.setdefault(claim.key, []).append(claim)
    return sides


def uncounted(claims: Sequence[Claim], origins: Origins) -> dict[str, str]:
    """For one question's claims, oldest first: each that does not count, with the fact that stands for it.

    An agent's last word replaces its earlier answers.
    """
    last = {claim.agent: claim for claim in claims}
    sources = origins.sources
    if len(last) == len(claims) and not (sources and any(claim.id in sources for claim in claims)):
        return {}
    found = {claim.id: last[claim.agent].id for claim in claims if claim.key != last[claim.agent].key}
    for side in by_value(claim for claim in claims if claim.id not in found).values():
        if len(side) > 1:
            found.update(echoes(side, origins))
    return found


def capped(
    amounts: Mapping[K, float], voices: Mapping[K, int], binds: Callable[[int, int], bool]
) -> dict[K, float]:
    """Lowers each side's amount to that of any earlier side for which `binds(its voices, this one's)`."""
    least: dict[int, float] = {}
    result = {}
    for side, amount in amounts.items():
        own = voices[side]
        result[side] = min([amount, *(limit for count, limit in least.items() if binds(count, own))])
        least[own] = min(least.get(own, amount), result[side])
    return result
