"""Scores turns and passages with their context. An answer seldom repeats the words of its question."""

from __future__ import annotations

import numpy as np

from graphknow.features.search.bm25 import SATURATION, Match, Scores, gains
from graphknow.store.indexes.text_search import LENGTHS, Places, entries_of

# What a word is worth so many places after the one that has it. The reply to a question gets more.
_LENT = {1: 0.3, 2: 0.3, -1: 0.3, -2: 0.15}
_REACH = max(_LENT)
_TO_A_REPLY = 0.7
_FROM_THE_SEQUENCE = 0.5
# A longer turn says more, and is likelier to hold what is asked for.
_LENGTH_POWER = 0.2
# So that a turn with every word scores about 1, as any other entry does.
_SCALE = 0.8


def in_context(places: Places, matches: list[Match]) -> Scores:
    """Each word counts once, where it counts most. One with none in reach scores 0."""
    count, lengths = len(places.entries), LENGTHS[places.sizes]
    sequences = np.cumsum(np.diff(places.sequences, prepend=-1) != 0) - 1
    padded = np.pad(sequences, _REACH, constant_values=-1)
    by_entry, average = np.argsort(places.entries), float(lengths.mean())
    in_order = places.entries[by_entry]
    near, whole = np.zeros(count), np.zeros(sequences[-1] + 1)
    for match in matches:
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
        near += match.share * best
        in_sequence = np.bincount(sequences[rows], times, len(whole))
        whole += match.share * in_sequence / (in_sequence + SATURATION)
    scores: Scores = (near + _FROM_THE_SEQUENCE * whole[sequences]) * (near > 0)
    return scores * (lengths / average) ** _LENGTH_POWER * _SCALE
