"""Calibration, without a store."""

import random

import pytest
from pytest import approx

from graphknow.model.learning import Grade, Question, learn
from graphknow.model.policy import Policy
from graphknow.model.voices import Claim, Origins
from graphknow.model.weighing import Scales


def asked(number, answers, stated=None):
    return [
        Claim(
            f"{number}/{agent}",
            agent,
            value,
            value,
            (stated or {}).get(agent),
            (stated or {}).get(agent, 0.5),
        )
        for agent, value in answers.items()
    ]


def scales_for(questions):
    trust, (answers,) = learn([questions], {}, {}, 0.7)
    spelling = {key: key for key in answers.values}
    return Scales(Policy(), Origins({}), trust=trust, answers=answers, spelling=spelling)


def test_benchmarks_map_stated_confidence_to_accuracy():
    stated = {"modest": 0.8, "boastful": 0.9}
    questions = [
        Question(asked(n, {"modest": n if n < 19 else -1, "boastful": n if n < 12 else -2}, stated), n)
        for n in range(20)
    ]
    scales = scales_for(questions)
    # 12 of 20 right at 0.9: the bias is -6/22, and the level leans on it with the weight of two claims.
    assert scales.trust["boastful"].reliability(0.9) == approx((12 + 2 * (0.9 - 6 / 22)) / 22)
    assert scales.trust["modest"].reliability(0.8) == approx((19 + 2 * (0.8 + 3 / 22)) / 22)
    assert scales.weigh(asked(99, {"modest": "x", "boastful": "y"}, stated))[0][0].value == "x"


def test_feedback_grades_an_agent():
    trust, _ = learn([], {str(n): Grade("a", None, float(n < 2)) for n in range(8)}, {}, 0.7)
    assert (trust["a"].accuracy, trust["a"].feedback) == (approx(3.4 / 10), 8)


def test_agreement_finds_the_careful_agent_where_values_are_many():
    rng = random.Random(1)
    skill = {"a": 0.95, "b": 0.6, "c": 0.6, "d": 0.3}
    questions = [
        Question(asked(n, {agent: n if rng.random() < p else rng.random() for agent, p in skill.items()}))
        for n in range(400)
    ]
    scales = scales_for(questions)
    assert {agent: trust.accuracy for agent, trust in scales.trust.items()} == approx(skill, abs=0.07)
    assert scales.weigh(asked(0, {"a": "x", "b": "y", "d": "z"}))[0][0].value == "x"


@pytest.mark.parametrize("values", [2, 1000])
def test_benchmarks_expose_a_majority_that_errs_together(values):
    rng = random.Random(2)
    truth = [rng.randrange(values) for _ in range(300)]
    questions = []
    for n, true in enumerate(truth):
        shared = true if n % 2 else (true + 1) % values
        answers = {"right": true, "b": shared, "c": shared, "d": shared}
        questions.append(Question(asked(n, answers), true if n < 20 else None))
    scales = scales_for(questions)
    assert sum(scales.weigh(q.voices)[0][0].value == t for q, t in zip(questions, truth, strict=True)) == 300


def test_fields_on_which_all_or_none_agree_teach_nothing():
    same = [Question(asked(n, {"a": n, "b": n})) for n in range(30)]
    free = [Question(asked(n, {"a": f"a{n}", "b": f"b{n}"})) for n in range(30)]
    assert learn([same, free, []], {}, {}, 0.7) == ({}, [None, None, None])
