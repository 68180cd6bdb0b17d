"""Follows the links of the entities that a question names, for two hops.

A path is worth the share of the question that it accounts for: by the entity's name, by its predicates,
and by the names of the nodes on it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from pyoxigraph import NamedNode

from graphknow.features.search.bm25 import Ranking, Scored, Words
from graphknow.features.search.named import Named
from graphknow.model.context import RDF
from graphknow.model.fields import link_target
from graphknow.model.iri import is_derived, owner_of
from graphknow.model.text.spelling import name_in
from graphknow.model.text.words import spaced_out, terms_of, tokens_of
from graphknow.store import records
from graphknow.store.entity_groups import Group, Groups, Said
from graphknow.store.indexes.text_search import Corpus, Found

# What the records of a named entity gain, and with them the paths from it.
LIFT = 1.5
# A predicate is common in the store, and yet tells much about what is asked.
_PREDICATE_SHARE = 0.3
_SMALL_WORD = 0.2
# What is left of a path after a link that the question does not name, or that runs against its direction.
_UNNAMED, _BACK = 0.6, 0.8
_CROWD_POWER = 0.1
_MOST_STARTS, _MOST_GROUPS, _MOST_LINKS, _FEW = 3, 12, 24, 5


class _Path(NamedTuple):
    """`left` counts the stems of the question that it has not used."""

    links: tuple[Said, ...]
    nodes: tuple[str | None, ...]
    share: float
    strength: float
    left: Counter[bytes]
    last: tuple[str, str] | None = None

    @property
    def score(self) -> float:
        return LIFT * self.share * self.strength


class Walk:
    """`fit` tells how well a link suits the time and the scenario that are asked about."""

    def __init__(
        self, corpus: Corpus, words: Words, by_words: Ranking, fit: Callable[[Found], float]
    ) -> None:
        self._corpus, self._view, self._stemmed = corpus, corpus.view, corpus.stems
        self._tokens, self._by_words, self._fit = words.tokens, by_words, fit
        self._groups = Groups(self._view, self._view.now, _MOST_LINKS)
        self._named: set[str] = set()
        self._starts = {token[:2] for token in words.tokens}
        self._shares = defaultdict[bytes, float](float)
        for match in words.among(words.tokens):
            for stem in self._stemmed(match.term.tokens):
                self._shares[stem] += match.share / len(match.term.tokens)

    def paths(self, named: list[Named]) -> Scored:
        """What lies at the end of each path, best first."""
        ends: list[tuple[_Path, float]] = []
        stems = self._stemmed(self._tokens)
        self._named = {each.names[0] for each in named}
        for each in named[:_MOST_STARTS]:
            before, after = stems[: each.span.start], stems[each.span.stop :]
            start = _Path((), (each.names[0],), each.share, 1, Counter(before + after))
            ends.append((start, start.score))
            # In "who knows Ann", Ann is the object, and in "whom Ann knows" the subject.
            firsts = self._onward(start, _MOST_LINKS, {"out": before[-1:], "in": after[:1]})
            for place, first in enumerate(sorted(firsts, key=lambda path: -path.score)):
                seconds = self._seconds(first, place)
                # The first link is needed as much as the best that it leads to.
                ends += [(path, path.score) for path in seconds]
                ends.append((first, max(path.score for path in (first, *seconds))))
        for path, score in sorted(ends, key=lambda end: -end[1]):
            if path.links:
                yield self._end(path), score
            else:
                names = self._view.aliases.names(path.nodes[0] or "")
                yield from ((found, score) for name in names for found in self._pieces(name))

    def _seconds(self, first: _Path, place: int) -> list[_Path]:
        """The best few paths go on along any link, and more of them along those that the question names."""
        # The members of a class have nothing else in common.
        if not first.nodes[-1] or first.last == (RDF + "type", "out") or place >= _MOST_LINKS:
            return []
        if place < _FEW:
            return [*self._onward(first, _FEW, {}), *self._facts(first)]
        has_more = any(self._shares[stem] for stem in first.left)
        return [*self._onward(first, 0, {}), *self._facts(first)] if has_more else []

    def _onward(self, path: _Path, unnamed: int, against: dict[str, list[bytes]]) -> Iterator[_Path]:
        """Takes so many links of an `unnamed` predicate. A predicate in `against` runs the other way."""
        names = self._view.aliases.names(path.nodes[-1] or "")
        groups = [group for group in self._groups.of(names) if group.way != "facts"]
        groups.sort(key=lambda group: (group.name, group.way, group.phase))
        ways = [(self._along(path, group, against.get(group.way, [])), group) for group in groups]
        for way, group in sorted(ways, key=lambda each: -each[0].score)[:_MOST_GROUPS]:
            most = _MOST_LINKS if way.share > path.share else unnamed
            for said in group.best(most) if most else ():
                node = _far_end(said, group)
                node = node and self._view.aliases.canonical(node)
                if node is None or node not in path.nodes:
                    yield self._step(way, said, node)

    def _along(self, path: _Path, group: Group, against: list[bytes]) -> _Path:
        """The path as far as a predicate. Each word of the question names one link at most."""
        name, link = name_in(group.name), (group.name, group.way)
        named, used = max(self._part_named(form, path.left) for form in (spaced_out(name), name))
        share = named * max(_PREDICATE_SHARE, sum(self._shares[stem] for stem in used))
        strength = (_UNNAMED + (1 - _UNNAMED) * named) * group.size**-_CROWD_POWER
        if set(against) & set(used) or (path.last and path.last[0] == group.name and path.last != link):
            strength *= _BACK
        left = path.left - Counter(used)
        return path._replace(
            share=path.share + share, strength=path.strength * strength, left=left, last=link
        )

    def _part_named(self, name: str, left: Counter[bytes]) -> tuple[float, list[bytes]]:
        """How much of a name the question has, and by which stems. "is" and "of" alone are nothing."""
        tokens = tokens_of(name)
        # Stemming is slow, and keeps the start of a word.
        if not (alike := [token for token in tokens if token[:2] in self._starts]):
            return 0, []
        telling = {token for term in terms_of(tokens) for token in term.tokens}
        weights = {token: 1 if token in telling else _SMALL_WORD for token in tokens}
        used = {token: stem for token, stem in zip(alike, self._stemmed(alike), strict=True) if left[stem]}
        if telling.isdisjoint(used):
            return 0, []
        return sum(weights[token] for token in used) / sum(weights.values()), list(used.values())

    def _step(self, way: _Path, said: Said, node: str | None) -> _Path:
        used = self._part_named(spaced_out(name_in(node)), way.left)[1] if node else []
        fit = self._fit(Found(said.record, self._view.status(said.record)))
        return way._replace(
            links=(*way.links, said),
            nodes=(*way.nodes, node),
            share=way.share + sum(self._shares[stem] for stem in used),
            # Whatever joins two entities of the question is asked for.
            strength=fit * (max(way.strength, _BACK) if node in self._named else way.strength),
            left=way.left - Counter(used),
        )

    def _facts(self, path: _Path) -> Iterator[_Path]:
        """The facts about a neighbour that have most of the question's words, or else the latest."""
        entries = np.unique(self._corpus.facts_about(self._view.aliases.names(path.nodes[-1] or "")))
        scores = self._by_words.of(entries)
        best = np.sort(np.argsort(scores, kind="stable")[-_FEW:])
        held = records.by_seqs(self._view, entries[best].tolist())
        for record, score in zip(held, scores[best].tolist(), strict=True):
            if record.seq != path.links[0].record.seq:
                step = self._step(path, Said(record), None)
                strength = _UNNAMED + (1 - _UNNAMED) * min(score / _PREDICATE_SHARE, 1)
                yield step._replace(share=step.share + score, strength=step.strength * strength)

    def _end(self, path: _Path) -> Found:
        """A fact stands for itself, and a triple for the document or node that it leads to."""
        view, (record, triple), node = self._view, path.links[-1], path.nodes[-1]
        if triple is not None and node:
            for found in (
                *(Found(each, view.status(each)) for each in records.by_id(view, node)),
                *self._pieces(node),
            ):
                if found.record.body and not found.status.reason:
                    return found._replace(path=path.links)
        is_piece = record.header["kind"] == "rdf"
        return Found(record, view.status(record), (node or path.nodes[-2]) if is_piece else None, path.links)

    def _pieces(self, node: str) -> Iterator[Found]:
        for record in records.describing(self._view, [node], (), live=True):
            if record.header["kind"] == "rdf":
                yield Found(record, self._view.status(record), node)


def _far_end(said: Said, group: Group) -> str | None:
    """The node that a link leads to, if it has a name."""
    record, triple = said
    if triple is not None:
        end = triple.subject if group.way == "in" else triple.object
        if not isinstance(end, NamedNode) or (group.way == "out" and is_derived(end.value)):
            return None
        return owner_of(end.value)
    return record.detail.get("subject") if group.way == "in" else link_target(record.content["object"])
