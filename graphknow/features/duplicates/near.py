"""Near duplicates among facts of one type.

No one threshold suits all data, so a pair must stand out from how alike the two facts' other neighbours
are. Less is asked of two producers' facts that are each other's best match.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import product
from math import floor, sqrt
from typing import NamedTuple

from graphknow.features.duplicates import tokens
from graphknow.features.duplicates.exact import Item, Match, coinciding, content, exact_duplicates
from graphknow.features.duplicates.similarity import Pair, similar_pairs
from graphknow.model.scope import Scope

_LEAST = 0.25  # below this nothing is a duplicate, unless the caller says so
_MOST = 0.99  # only exact duplicates score more
_ALWAYS = 0.88  # a pair this alike need not stand out
_BACKGROUND_RANK = 6  # the neighbour that shows how alike unrelated facts are
# Few facts cannot show a background, so one is assumed, which fades as they grow in number.
_FEW = 10
_BACKGROUND_OF_FEW = 2.0
_ENOUGH = 10  # pairs, to conclude anything from their number
# The lifts that a pair needs: see `_lifts` and `_standing_out`.
_LIFT = 0.42
_LIFT_OF_BEST_MATCH = 0.35
_LIFT_WITHOUT_VALLEY = 0.7
_LIFT_WITHIN_A_CATALOGUE = 0.85
_SAME_TO_ALL = 0.95
_CLASH_DISCOUNT = 0.85
_SAME_NAME = 0.8
_MOST_VARIANTS = 100  # in one group; each is checked against each


class _Variant(NamedTuple):
    """Facts with one subject and the same tokens."""

    words: tokens.Tokenized
    subject: str | None
    scope: Scope
    producers: frozenset[str]
    items: list[Item]


@dataclass(slots=True, eq=False)
class _Cluster:
    members: list[int]
    producers: frozenset[str]
    score: float = 1.0


def near_duplicates(items: Sequence[Item], threshold: float | None = None) -> list[Match]:
    """Groups of facts that say nearly the same. Exact duplicates are among them.

    A `threshold` is the similarity that a pair needs, in place of the one that is measured for it.
    """
    if threshold is not None and threshold > _MOST:
        return exact_duplicates(items)
    variants = _variants(items)
    pairs = _neighbours(variants, _LEAST if threshold is None else threshold)
    if threshold is None:
        links = _standing_out(variants, pairs)
    else:
        links = [pair for pair in pairs if pair[0] >= threshold]
    groups = []
    for cluster in _join(variants, links):
        members = [item for at in sorted(cluster.members) for item in variants[at].items]
        if len(members) > 1:
            exact = len(cluster.members) == 1 and len(set(map(content, members))) == 1
            groups.append(Match(members, 1.0 if exact else min(cluster.score, _MOST), exact))
    return groups


def _variants(items: Sequence[Item]) -> list[_Variant]:
    words = {item.seq: tokens.tokenized(item.payload) for item in items}

    def key(item: Item) -> object:
        return (item.subject, words[item.seq]) if words[item.seq].tokens else content(item)

    return [
        _Variant(words[same[0].seq], same[0].subject, scope, frozenset(i.producer for i in same), same)
        for scope, same in coinciding(items, key)
    ]


@lru_cache(maxsize=2**16)
def _name(subject: str | None) -> tuple[str, ...]:
    return tuple(tokens.tokenize(tokens.local_name(subject))) if subject else ()


def _neighbours(variants: list[_Variant], least: float) -> list[Pair]:
    texts = [variant.words.fields for variant in variants]
    pairs = similar_pairs(texts, [_name(variant.subject) for variant in variants], least)
    figures = [tokens.whole_figures(variant.words) for variant in variants]
    discounted = (
        (round(score * _CLASH_DISCOUNT, 4) if tokens.clash(figures[a], figures[b]) else score, a, b)
        for score, a, b in pairs
    )
    return sorted(discounted, key=lambda pair: -pair[0])


def _kept_apart(one: _Variant, other: _Variant) -> bool:
    mine, theirs = one.words, other.words
    if not one.scope.overlaps(other.scope) or tokens.speak_of_other_things(mine, theirs):
        return True
    if one.subject and other.subject:
        return (
            not _may_name_one_thing(one.subject, other.subject)
            or tokens.clash(mine.figures, theirs.figures)
            or tokens.are_rivals(mine, theirs)
        )
    if tokens.are_rivals(mine, theirs):
        return not (one.producers.isdisjoint(other.producers) and tokens.amounts_are_close(mine, theirs))
    return tokens.share_no_figure(mine, theirs)


def _may_name_one_thing(subject: str, other: str) -> bool:
    """acme-corp and Acme_Corporation may; warehouse-7 and warehouse-8, or host-a and host-b, do not."""
    if subject == other:
        return True
    mine, theirs = _name(subject), _name(other)
    if list(filter(tokens.is_figure, mine)) != list(filter(tokens.is_figure, theirs)):
        return False
    if all(map(tokens.is_figure, mine)):
        return False
    return "".join(mine) == "".join(theirs) or all(map(_may_be_one_word, mine, theirs))


def _may_be_one_word(word: str, other: str) -> bool:
    short, long = sorted((word, other), key=len)
    abbreviated = len(short) > 2 and long.startswith(short)
    return abbreviated or SequenceMatcher(None, short, long).ratio() > _SAME_NAME


def _best_matches(variants: list[_Variant], pairs: list[Pair]) -> set[Pair]:
    """Pairs off the facts of each two producers, the most alike first."""
    taken: set[tuple[int, frozenset[str]]] = set()
    best = set()
    for pair in pairs:
        _, a, b = pair
        mine, theirs = variants[a].producers, variants[b].producers
        ends = [(a, theirs), (b, mine)]
        if mine.isdisjoint(theirs) and taken.isdisjoint(ends) and not _kept_apart(variants[a], variants[b]):
            best.add(pair)
            taken.update(ends)
    return best


def _standing_out(variants: list[_Variant], pairs: list[Pair]) -> list[Pair]:
    best = _best_matches(variants, pairs)
    lifts = _lifts(pairs, len(variants))
    of_best = [lift for pair, lift in zip(pairs, lifts, strict=True) if pair in best]
    of_others = [lift for pair, lift in zip(pairs, lifts, strict=True) if pair not in best]
    foot = _foot(of_best)
    # Producers whose facts pair off seldom list a thing twice.
    needed = _valley(of_others, _LIFT, _LIFT_WITHIN_A_CATALOGUE if foot else _LIFT_WITHOUT_VALLEY)
    needed_of_best = min(needed, foot or _valley(of_best, _LIFT_OF_BEST_MATCH))
    return [
        pair
        for pair, lift in zip(pairs, lifts, strict=True)
        if pair[0] >= _ALWAYS or lift >= (needed_of_best if pair in best else needed)
    ]


def _lifts(pairs: list[Pair], count: int) -> list[float]:
    """How far each pair lies from the background of its two facts (0) towards being the same (1)."""
    background = [_LEAST + _BACKGROUND_OF_FEW / max(count, _FEW)] * count
    rank = [0] * count
    for score, *ends in pairs:
        for at in ends:
            rank[at] += 1
            if rank[at] == _BACKGROUND_RANK:
                background[at] = min(max(background[at], score), _ALWAYS)
    levels = ((background[a] + background[b]) / 2 for _, a, b in pairs)
    return [(pair[0] - level) / (1 - level) for pair, level in zip(pairs, levels, strict=True)]


def _valley(lifts: list[float], usual: float, otherwise: float = _LIFT_WITHOUT_VALLEY) -> float:
    """Chance likenesses thin out as the lift grows, and duplicates then thicken: the lift in between."""
    tenths = Counter(int(lift * 10) for lift in lifts)
    for tenth in range(2, 7):
        if max(tenths[tenth], tenths[tenth + 1]) < _ENOUGH:
            return max(usual, (tenth + 0.5) / 10)
        if tenths[tenth + 1] > tenths[tenth]:
            return (tenth + 0.5) / 10
    return otherwise


def _foot(lifts: list[float]) -> float | None:
    """Producers that cover the same things give a peak of high lifts: where it begins, if there is one."""
    tenths = Counter(floor(lift * 10) for lift in lifts)
    peak = foot = max(range(3, 10), key=tenths.__getitem__)
    for tenth in range(peak - 1, -1, -1):
        # A rise within two standard deviations is chance.
        if tenths[tenth] > tenths[foot] + 2 * sqrt(tenths[foot] + 1):
            break
        foot = min(foot, tenth, key=tenths.__getitem__)
    return (foot + 0.5) / 10 if tenths[peak] >= max(_ENOUGH, 2 * tenths[foot]) else None


def _join(variants: list[_Variant], links: list[Pair]) -> set[_Cluster]:
    """Follows the strongest links first, and never one that would bring rivals into one group."""
    home = [_Cluster([at], variant.producers) for at, variant in enumerate(variants)]
    refused: set[tuple[_Cluster, _Cluster]] = set()
    for score, a, b in links:
        one, other = home[a], home[b]
        if one is other or (one, other) in refused or len(one.members) + len(other.members) > _MOST_VARIANTS:
            continue
        if _is_second_choice(score, one, other) or any(
            _kept_apart(variants[x], variants[y]) for x, y in product(one.members, other.members)
        ):
            refused.add((one, other))
            continue
        one.members += other.members
        one.producers |= other.producers
        one.score = score
        for at in other.members:
            home[at] = one
    return set(home)


def _is_second_choice(score: float, one: _Cluster, other: _Cluster) -> bool:
    """Whether a producer already has a far closer fact in the group, so that this one is something else."""
    shared = len(one.producers & other.producers)
    # Two producers each tell the two things apart.
    if shared > 1 and score < _SAME_TO_ALL:
        return True
    matched = max((cluster.score for cluster in (one, other) if len(cluster.producers) > 1), default=0)
    return shared > 0 and 1 - score > 2 * (1 - matched) + 0.02
