"""The mathematics of belief and of conflicts, against values worked out by hand."""

from itertools import product
from math import prod

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from graphknow.features.belief.fusion import bayes, dempster_shafer
from graphknow.features.belief.trust import Trust
from graphknow.features.conflicts.scores import Case, Scored, lead, scores
from graphknow.model.policy import Policy
from graphknow.model.times import DAY
from graphknow.model.voices import Claim, Origins, uncounted, value_key


def claim(name, value="x", agent=None, confidence=0.8, kind=None, time=0):
    return Claim(name, agent or name, value, value, confidence, confidence, kind, time=time)


@pytest.mark.parametrize(
    ("support", "expected"),
    [
        ({"x": [0.8]}, {"x": 0.8}),
        ({"x": [0.3]}, {"x": 0.3}),
        ({"x": [0.8, 0.7]}, {"x": 0.56 / (0.56 + 0.06)}),
        ({"x": [0.8], "y": [0.6]}, {"x": 0.32 / 0.44, "y": 0.12 / 0.44}),
        # x: .9 * .2 * .25, y: .05 * .6 * .25, z: .05 * .2 * .5
        ({"x": [0.9], "y": [0.6], "z": [0.5]}, {"x": 45 / 57.5, "y": 7.5 / 57.5, "z": 5 / 57.5}),
        ({"x": [1.0], "y": [1.0]}, {"x": 0.5, "y": 0.5}),
        ({"x": [0.9] * 5000, "y": [0.9] * 4999}, {"x": 0.9, "y": 0.1}),
    ],
)
def test_bayes(support, expected):
    assert bayes(support).probability == approx(expected)


def test_dempster_shafer():
    fused = dempster_shafer({"x": [0.8], "y": [0.6]})
    assert fused.conflict == approx(0.48)
    assert fused.probability == approx({"x": 0.32 / 0.52, "y": 0.12 / 0.52})
    assert fused.plausibility == approx({"x": 0.40 / 0.52, "y": 0.20 / 0.52})
    crowd = dempster_shafer({"x": [0.9] * 5000, "y": [0.9] * 4999, "z": [0]})
    assert crowd.probability == approx({"x": 10 / 11, "y": 1 / 11, "z": 0})


@given(st.lists(st.tuples(st.sampled_from("xyz"), st.floats(0, 0.99)), min_size=1, max_size=6))
def test_the_closed_form_is_dempsters_rule(voices):
    masses, support = {}, {}
    for picks in product([True, False], repeat=len(voices)):
        named = frozenset(value for (value, _), pick in zip(voices, picks, strict=True) if pick)
        mass = prod(chance if pick else 1 - chance for (_, chance), pick in zip(voices, picks, strict=True))
        masses[named] = masses.get(named, 0) + mass
    for value, chance in voices:
        support.setdefault(value, []).append(chance)
    conflict = sum(mass for named, mass in masses.items() if len(named) > 1)
    fused = dempster_shafer(support)
    assert fused.conflict == approx(conflict, abs=1e-9)
    assert fused.probability == approx({v: masses[frozenset(v)] / (1 - conflict) for v in support}, abs=1e-6)


def test_values_are_compared_by_meaning():
    assert value_key({"a": 1, "b": [2.0]}) == value_key({"b": [2], "a": 1.0})
    assert value_key({"@id": "acme"}) == value_key({"@id": "iri://entity/acme"})
    assert len({value_key(value) for value in (1, True, "1", [1], [True], {"1": 1})}) == 6


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ({}, {}),
        ({"b": ["a"], "c": ["between"], "between": ["b"]}, {"b": "a", "c": "a"}),
        ({"a": ["page"], "b": ["page"]}, {"a": "b"}),
        ({"a": ["b", "c"]}, {"a": "b"}),
        ({"a": ["b"], "b": ["a"]}, {"b": "a"}),
    ],
)
def test_what_shares_an_origin_is_one_voice(sources, expected):
    assert uncounted([claim("a"), claim("b"), claim("c")], Origins(sources)) == expected


def test_an_agent_is_one_voice_and_its_last_word_counts():
    claims = [claim("1", "x", "a"), claim("2", "y", "a"), claim("3", "y", "a"), claim("4", "y", "b")]
    assert uncounted(claims, Origins({"4": ["2"]})) == {"1": "3", "2": "3", "4": "3"}


def test_a_deep_chain_is_one_voice():
    origins = Origins({str(n): [str(n - 1)] for n in range(1, 20_000)})
    assert uncounted([claim("0"), claim("19999")], origins) == {"19999": "0"}


def test_the_score_table():
    docs, trial = claim("docs", 100, kind="official"), claim("trial", 50, kind="Experience", confidence=0.6)
    trial = trial._replace(time=365 * DAY)
    first, second = scores([Case([docs]), Case([trial])], Origins({}), {}, Policy())
    assert (first.authority, first.recency, first.corroboration, first.confidence) == (0.9, 0.5, 0.5625, 0.8)
    assert first.total == approx(0.27 + 0.1 + 0.16875 + 0.16)
    assert second.total == approx(0.21 + 0.2 + 0.13125 + 0.12)
    assert lead([Scored((), (), first), Scored((), (), second)]) == 0.0375


def test_supporters_and_records_count_and_echoes_do_not():
    echo = claim("echo", confidence=0.99, time=365 * DAY)
    cases = [Case([claim("a"), echo]), Case([claim("b", "y")], [claim("c")])]
    first, second = scores(cases, Origins({"echo": ["a"]}), {"c": Trust(0.9)}, Policy())
    assert (first.voices, first.confidence, second.recency) == (1, 0.8, 1)
    assert (second.voices, second.authority, second.corroboration) == (2, 0.7, approx(1.2 / 1.7))
