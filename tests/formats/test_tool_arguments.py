import pytest

from graphknow.formats.messages import read_turn


def kept(arguments):
    call = {"function": {"name": "pay", "arguments": arguments}}
    return read_turn({"role": "assistant", "tool_calls": [call]}).tool_calls[0]["arguments"]


def test_a_long_integer_keeps_its_digits():
    assert kept('{"n": 123456789012345678901234567890}') == '{"n":123456789012345678901234567890}'


@pytest.mark.parametrize(
    "text", ['{"n": 0.12345678901234567890123}', '{"a": 1, "a": 2}', ' {"n": NaN}', '"\\ud83d"', '{"cut": "o']
)
def test_arguments_that_cannot_be_read_without_loss_stay_as_they_are(text):
    assert kept(text) == text
