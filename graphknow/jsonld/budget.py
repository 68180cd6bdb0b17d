"""Fits a JSON object into a number of tokens by giving up detail."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from graphknow.errors import Invalid, LimitExceeded, shown
from graphknow.jsonld.frames import is_plain
from graphknow.jsonld.nesting import check_nesting
from graphknow.model import limits
from graphknow.model.text.tokens import estimate_tokens

TRUNCATED = "@truncated"

_CUT = "…"
_SHORTEST_TEXT = 24
_CHARACTERS_PER_ITEM = 12
# No token of the estimate is longer, so longer text is over the budget without being counted.
_LONGEST_TOKEN = 8
_KEPT_LONGEST = ("@id", "@type", "summary", "name", "title", "status")


def fit_budget(data: dict[str, Any], budget: int) -> dict[str, Any]:
    """`data` if its JSON text fits `budget` tokens; else as much as fits, marked "@truncated".

    Embedded nodes become links, the deepest first; then long texts and arrays are cut; then fields
    go, the largest first. An "@id" is never cut.
    """
    if type(budget) is not int or budget < 1:
        raise Invalid(f"budget: expected a positive whole number of tokens, not {shown(budget)}.")
    check_nesting(data, "the object")

    def fits(value: dict[str, Any]) -> bool:
        text = _text(value)
        return len(text) <= budget * _LONGEST_TOKEN and estimate_tokens(text) <= budget

    if fits(data):
        return data
    data = {**data, TRUNCATED: True}
    data = _most(range(limits.NESTING), lambda depth: _linked(data, depth + 1), fits)
    if not fits(data):
        lengths = range(_SHORTEST_TEXT, max(_SHORTEST_TEXT, budget * _LONGEST_TOKEN) + 1)
        data = _most(lengths, lambda length: _clipped(data, length), fits)
    if not fits(data):
        data = _most(range(len(_text(data))), lambda count: _thinned(data, count), fits)
    if not fits(data):
        raise LimitExceeded(
            f"budget: {budget} tokens do not hold even the id. Give at least {estimate_tokens(_text(data))}."
        )
    return data


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _most(
    amounts: Sequence[int], cut: Callable[[int], Any], fits: Callable[[dict[str, Any]], bool]
) -> dict[str, Any]:
    """The cut with the largest amount that fits, or else with the smallest."""
    too_much = bisect_left(amounts, True, key=lambda amount: not fits(cut(amount)))
    result: dict[str, Any] = cut(amounts[max(too_much - 1, 0)])
    return result


def _linked(value: Any, depth: int, top: bool = True) -> Any:
    if isinstance(value, list):
        return [_linked(item, depth, False) for item in value]
    if not isinstance(value, dict):
        return value
    if "@id" in value and depth == 0:
        return {"@id": value["@id"]}
    inner = depth - 1 if top or "@id" in value else depth
    return {key: _linked(item, inner, False) for key, item in value.items()}


def _clipped(value: Any, length: int) -> Any:
    if isinstance(value, str):
        return value if len(value) <= length or _is_name(value) else value[:length] + _CUT
    if isinstance(value, list):
        kept = [_clipped(item, length) for item in value[: length // _CHARACTERS_PER_ITEM]]
        return kept if len(kept) == len(value) else [*kept, f"{_CUT} {len(value) - len(kept)} more"]
    if isinstance(value, dict):
        return {
            key: item if key in ("@id", "@type") else _clipped(item, length) for key, item in value.items()
        }
    return value


def _is_name(text: str) -> bool:
    """IRIs and times are wrong, not shorter, when cut."""
    return ":" in text and text.isascii() and " " not in text and len(text) <= limits.KEY_LENGTH


def _thinned(data: dict[str, Any], room: int) -> dict[str, Any]:
    """The id, and the fields that fit `room` characters. An object that is too large is thinned in turn."""
    sizes = {key: len(_text({key: item})) for key, item in data.items() if key not in ("@id", TRUNCATED)}
    rank = {key: position for position, key in enumerate(_KEPT_LONGEST)}
    kept = {key: item for key, item in data.items() if key not in sizes}
    for key in sorted(sizes, key=lambda key: (rank.get(key, len(rank)), sizes[key])):
        if sizes[key] > room:
            if isinstance(data[key], dict) and not is_plain(data[key]):
                kept |= {key: inner} if (inner := _thinned(data[key], room - len(key))) else {}
            break
        kept[key] = data[key]
        room -= sizes[key]
    return {key: kept[key] for key in data if key in kept}
