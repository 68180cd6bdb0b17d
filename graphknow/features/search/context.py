"""Scores turns and passages with their context. An answer seldom repeats the words of its question."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from graphknow.features.search.bm25 import SATURATION, Match, Scores, gains
from graphknow.model.text.words import Term
from graphknow.store.indexes.text_search import LENGTHS, Places, entries_of

# What a word is worth so many places after the one that has it. The reply to a question gets more.
_LENT = {1: 0.3, 2: 0.3, -1: 0.3, -2: 0.15}
_REACH = max(_LENT)
_TO_A_REPLY = 0.7
_FROM_THE_SEQUENCE = 0.5
# A speaker's name says little in the text of a turn: it is how others greet them.
_NAME_AS_WORD = 0.03
# A longer turn says more, and is likelier to hold what is asked for.
_LENGTH_POWER = 0.2
# So that a turn with every word scores about 1, as any other entry does.
_SCALE = 0.8


def in_context(places: Places, matches: list[Match], speakers: Mapping[Term, NDArray[np.bool_]]) -> Scores:
    """Each word counts once, where it counts most. One with none in reach scores 0.

    `speakers` has the words that name a speaker, each with which turns are theirs.
    """
    shares = [match.share * (_NAME_AS_WORD if match.term in speakers else 1) for match in matches]
    count, lengths = len(places.entries), LENGTHS[places.sizes]
    sequences = np.cumsum(np.diff(places.sequences, prepend=-1) != 0) - 1
    padded = np.pad(sequences, _REACH, constant_values=-1)
    by_entry, average = np.argsort(places.entries), float(lengths.mean())
    in_order = places.entries[by_entry]
    near, whole = np.zeros(count), np.zeros(sequences[-1] + 1)
    for match, share in zip(matches, np.divide(shares, min(sum(shares), 1)), strict=True):
        entries = entries_of(match.keys)
        at = np.searchsorted(in_order, entries).clip(max=count - 1)
        held = in_order[at] == entries
        rows, times = by_entry[at[held]], match.times[held]
        own, best = gains(times, places.sizes[rows], average), np.zeros(count)
        best[rows] = own
        for step, part in _LENT.items():
            lent = own * np.where(places.asks[rows] & (step == 1), _TO_A_REPLY, part)
            beside = padded[rows + step + _REACH] == sequences[rows]
            others = rows[beside] + step
            best[others] = np.maximum(best[others], lent[beside])
        near += share * np.maximum(best, speakers.get(match.term, False))
        in_sequence = np.bincount(sequences[rows], times, len(whole))
        whole += share * in_sequence / (in_sequence + SATURATION)
    scores: Scores = (near + _FROM_THE_SEQUENCE * whole[sequences]) * (near > 0)
    return scores * (lengths / average) ** _LENGTH_POWER * _SCALE
