"""Ranks by all that the store knows: words, context, meaning, entities, links and time, in that order."""

from __future__ import annotations

import heapq
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from graphknow.features.search.bm25 import Ranking, Scored, Scores, Words
from graphknow.features.search.context import in_context
from graphknow.features.search.links import LIFT, Walk
from graphknow.features.search.named import named_in
from graphknow.model.fields import link_target
from graphknow.model.filters import Criteria
from graphknow.model.scope import scope_of
from graphknow.model.text.periods import Period, periods_in, tense_of
from graphknow.model.text.spelling import name_in
from graphknow.model.text.words import Term
from graphknow.model.times import DAY
from graphknow.store.indexes.text_index import key_of
from graphknow.store.indexes.text_search import Corpus, Found, Numbers, admits

_VERBATIM = 1.5
_SPEAKER = 2.0
# The records of a period, and those of the days after it, when people tell of it.
_IN_PERIOD, _SOON_AFTER, _SOON = 2.5, 1.75, 7 * DAY
# A period up to this long finds its latest records without any word.
_SHORT_PERIOD, _MOST_BY_TIME, _BY_TIME_ALONE = 92 * DAY, 200, 0.01
_OTHER_TIME, _NOT_YET = 0.4, 0.85
_LOOKALIKE = 0.5
_MOST_HELD_BACK = 60
_MOST_ALIASES = 16

Lifts = Callable[[Numbers], Scores]
Blend = Callable[[Ranking, Lifts], Ranking]


class Question:
    """A text as one view understands it."""

    def __init__(self, corpus: Corpus, text: str, criteria: Criteria) -> None:
        self._corpus, self._view, self._criteria = corpus, corpus.view, criteria
        self._words = Words(corpus, text)
        self._places = corpus.places(bool(criteria.history))
        self._named = named_in(corpus, text, self._words, self._places)
        self._names = {name for named in self._named for name in named.names}
        self._periods = periods_in(text, self._view.now)
        self._tense = tense_of(text)
        self._lifts: list[tuple[Numbers, float]] = []

    def best_first(self, blend: Blend | None = None) -> Scored:
        """What passes the filters. `blend` adds the ranking by meaning."""
        view, criteria = self._view, self._criteria
        by_words = ranking = self._by_words()
        for named in self._named:
            entries = np.append(self._corpus.about(named.names), self._corpus.linking(named.names))
            self._lifts.append((entries, LIFT))
        if short := [period for period in self._periods if period.stop - period.start <= _SHORT_PERIOD]:
            entries = self._corpus.latest(short, _MOST_BY_TIME)
            ranking = ranking.updated(entries, ranking.of(entries) + _BY_TIME_ALONE)
        if blend:
            ranking = blend(ranking, self._lift_of)
        lifted = Ranking(ranking.entries, ranking.scores * self._lift_of(ranking.entries))
        scored = self._reordered((found, score) for _, found, score in lifted.passing(view, criteria))
        if self._named:
            ends = Walk(self._corpus, self._words, by_words, self._fit).paths(self._named)
            linked = (end for end in ends if admits(view, criteria, end[0]))
            scored = heapq.merge(linked, scored, key=lambda each: -each[1])
        seen = set()
        for found, score in scored:
            if found.key not in seen:
                seen.add(found.key)
                yield found, score

    def _by_words(self) -> Ranking:
        words, places = self._words, self._places
        speakers: dict[Term, NDArray[np.bool_]] = {}
        for named in self._named:
            others = [named.spelling, *map(name_in, named.names[:_MOST_ALIASES])]
            added = [match for name in dict.fromkeys(others) for match in words.add(name, named.share)]
            if (
                places is not None
                and (said := np.isin(places.speakers, list(map(key_of, named.names)))).any()
            ):
                self._lifts.append((places.entries[said], _SPEAKER))
                for match in (*named.matches, *added):
                    speakers[match.term] = said | speakers.get(match.term, False)
        ranking, verbatim = words.rank()
        self._lifts.append((verbatim, _VERBATIM))
        if places is None or not (speakers or len(ranking.entries)):
            return ranking
        return ranking.updated(places.entries, in_context(places, words.matches, speakers))

    def _lift_of(self, entries: Numbers) -> Scores:
        """The factor for each of some rising entries."""
        lifts = np.ones(len(entries))
        if not len(entries):
            return lifts
        for lifted, factor in self._lifts:
            at = np.searchsorted(entries, lifted).clip(max=len(entries) - 1)
            lifts[at[entries[at] == lifted]] *= factor
        if self._periods:
            is_during = np.isin(entries, self._corpus.during(self._periods, entries))
            lifts[is_during] *= _IN_PERIOD
            if self._places is not None:
                after = [Period(stop, stop + _SOON) for _, stop in self._periods]
                told = np.flatnonzero(~is_during & np.isin(entries, self._places.entries))
                lifts[told[np.isin(entries[told], self._corpus.during(after, entries[told]))]] *= _SOON_AFTER
        return lifts

    def _fit(self, found: Found) -> float:
        """Less than 1 for what does not hold at the time that is asked about."""
        scope, time = scope_of(found.record.detail, found.status.ended), self._criteria.valid_at
        if time is not None:
            fits = scope.holds_at(time)
        elif self._periods:
            fits = any(scope.start < stop and start < scope.stop for start, stop in self._periods)
        elif self._tense == "former":
            # Only a fact with a window, or one that a later fact could end, says that it holds now.
            is_state = "valid_from" in found.record.detail or "link" in found.record.detail
            fits = scope.stop <= self._view.now or not is_state
        elif self._tense == "present" and self._view.now < scope.start:
            return _NOT_YET
        else:
            fits = self._tense == "any" or self._view.now < scope.stop
        return 1 if fits else _OTHER_TIME

    def _bearing(self, found: Found) -> float:
        """A link between others matches only because their names resemble one in the question."""
        record = found.record
        if not (
            self._names and "link" in record.detail and (target := link_target(record.content["object"]))
        ):
            return 1
        return _LOOKALIKE if self._names.isdisjoint((record.detail["subject"], target)) else 1

    def _reordered(self, scored: Scored) -> Scored:
        """What only a loaded record tells can lower its score, so some are held back on the way."""
        held: list[tuple[float, int, Found]] = []
        for place, (found, score) in enumerate(scored):
            heapq.heappush(held, (-score * self._fit(found) * self._bearing(found), place, found))
            while held and (-held[0][0] >= score or len(held) > _MOST_HELD_BACK):
                lowered, _, best = heapq.heappop(held)
                yield best, -lowered
        yield from ((found, -lowered) for lowered, _, found in sorted(held))
