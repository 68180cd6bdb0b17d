"""Reads a chat message in any of the shapes of OpenAI, Anthropic and LangChain, as a dict or an object."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from graphknow.errors import GraphknowError, Invalid, LimitExceeded, shown
from graphknow.model import jsontext, limits
from graphknow.model.values import is_model, simplified

_EXAMPLE = '{"role": "user", "content": "..."}'
_ROLES = {"human": "user", "ai": "assistant", "developer": "system", "function": "tool"}
_ROLES |= {role: role for role in _ROLES.values()}
_LANGCHAIN_TYPES = {"human", "ai", "system", "tool", "function"}
# A model's notes to itself, and an order to LangGraph: nobody said them.
_UNSAID = {"thinking", "redacted_thinking", "reasoning", "remove", "item_reference"}
_OWN_KEYS = ("timestamp", "fact_id", "conversation")
_CALLS = ("_call", "tool_use")
_RESULTS = ("_call_output", "tool_result")


@dataclass
class Turn:
    """`id` is the message's own, and `call_ids` are those of the tool calls that it makes or answers."""

    role: str | None
    name: str | None
    id: str | None
    timestamp: object
    fact_id: object
    conversation: object
    text: str = ""
    tool_calls: list[dict[str, str]] = field(default_factory=list)
    call_ids: list[str] = field(default_factory=list)


def read_turn(given: object) -> Turn | None:
    """None if the message says nothing."""
    message = _unwrapped(given)
    kind = _kind(message)
    if kind in _UNSAID:
        return None
    role, name, content = message.get("role"), message.get("name"), message.get("content")
    if role is None and kind.endswith(_CALLS + _RESULTS):
        # In OpenAI's Responses, these are items of their own.
        role, name, content = "assistant", None, [message]
    elif not message.keys() & {"content", "tool_calls", "function_call", "refusal"}:
        raise Invalid(f"content is missing. Write a message as {_EXAMPLE}.")
    if role is None and (short := kind.removesuffix("MessageChunk").lower()) in _LANGCHAIN_TYPES:
        role = short
    role, name = _word(role, "role"), _word(name, "name")
    if not (role or name):
        raise Invalid(f"role and name are missing. Write a message as {_EXAMPLE}.")
    id, timestamp, fact_id, conversation = (
        None if message.get(key) == "" else message.get(key) for key in ("id", *_OWN_KEYS)
    )
    turn = Turn(
        role and _ROLES.get(role.lower(), role),
        name,
        None if id is None else str(id),
        timestamp,
        fact_id,
        conversation,
    )
    blocks = [_plain(each) for each in _listed(content)]
    if blocks and all(isinstance(each, Mapping) and _kind(each).endswith(_RESULTS) for each in blocks):
        turn.role = "tool"
    transcript = _field(message.get("audio"), "transcript")
    turn.text = _text(turn, [*blocks, message.get("refusal"), transcript], 0)
    for call in [*_listed(message.get("tool_calls")), *_listed(message.get("function_call"))]:
        _add_call(turn, call)
    if answered := message.get("tool_call_id"):
        turn.call_ids.append(str(answered))
    return turn if turn.text or turn.tool_calls else None


def _unwrapped(given: object) -> Mapping[str, Any]:
    if isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[0], str):
        return {"role": given[0], "content": given[1]}
    message = _plain(given)
    if not isinstance(message, Mapping):
        raise Invalid(f"a message is a JSON object such as {_EXAMPLE}, not {shown(given)}.")
    if "content" not in message:
        # LangChain's two ways to save a message, and a whole completion of OpenAI.
        choice = next(iter(_listed(message.get("choices"))), None)
        inner = _plain(message.get("data") or message.get("kwargs") or _field(choice, "message"))
        if isinstance(inner, Mapping):
            own = {key: message[key] for key in ("type", *_OWN_KEYS) if key in message}
            return {**own, **inner}
    return message


def _plain(value: object) -> object:
    return simplified(value)[0] if is_model(value) else value


def _field(value: object, key: str) -> Any:
    value = _plain(value)
    return value.get(key) if isinstance(value, Mapping) else None


def _kind(block: Mapping[str, Any]) -> str:
    return str(block.get("type") or "")


def _listed(value: object) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _word(value: object, key: str) -> str | None:
    value = simplified(value)[0]
    if value is not None and not isinstance(value, str):
        raise Invalid(f"{key}: expected text, not {shown(value)}.")
    return (value or "").strip() or None


def _text(turn: Turn, content: object, depth: int) -> str:
    if depth > limits.NESTING:
        raise LimitExceeded(f"content: it is nested over {limits.NESTING} levels deep. Flatten it.")
    parts = (_block_text(turn, _plain(each), depth) for each in _listed(content) if each is not None)
    return "\n\n".join(part for part in parts if part.strip())


def _block_text(turn: Turn, block: object, depth: int) -> str:
    if isinstance(block, str):
        return block
    if not isinstance(block, Mapping) or not (kind := _kind(block)):
        return _json(block)
    if kind in _UNSAID:
        return ""
    if kind.endswith(_RESULTS):
        turn.call_ids += [str(id) for key in ("tool_use_id", "call_id") if (id := block.get(key))]
        return _text(turn, block.get("content") or block.get("output"), depth + 1)
    if kind.endswith(_CALLS):
        _add_call(turn, block)
        return _text(turn, block.get("output"), depth + 1)
    source = _plain(block.get("source"))
    inside = _field(source, "data") if _field(source, "type") == "text" else _field(source, "content")
    if (said := block.get("text") or block.get("refusal") or block.get("content") or inside) is not None:
        return _text(turn, said, depth + 1)
    return "" if "text" in block else _attachment(kind, block, source)


def _attachment(kind: str, block: Mapping[str, Any], source: object) -> str:
    """An image, a sound or a file is told by its name or address. Its bytes are no text."""
    medium = next((each for each in ("image", "audio", "video", "file", "document") if each in kind), None)
    if not medium and not block.keys() & {"url", "title"}:
        return _json(block)
    places = (block, source, block.get(kind))
    names = [_field(place, key) for key in ("title", "filename", "url", "image_url") for place in places]
    known = dict.fromkeys(each for each in names if isinstance(each, str) and not each.startswith("data:"))
    return f"[{' '.join((medium or kind, *known))}]"


def _add_call(turn: Turn, given: object) -> None:
    call = _plain(given)
    if not isinstance(call, Mapping):
        raise Invalid(f"tool_calls: expected a JSON object with a name and arguments, not {shown(given)}.")
    # LangChain repeats a call that stands among the content blocks.
    if id := call.get("call_id") or call.get("id"):
        if str(id) in turn.call_ids:
            return
        turn.call_ids.append(str(id))
    tool = call.get("function") or call.get("custom") or call
    given_arguments = (_field(tool, key) for key in ("arguments", "input", "args", "action"))
    arguments: Any = next((each for each in given_arguments if each is not None), {})
    if isinstance(arguments, str):
        # Text that cannot be read without loss is kept as it is.
        with suppress(GraphknowError):
            arguments = jsontext.capture(jsontext.parse(arguments))[0]
    # As text, so that a key such as @id in the arguments makes no link.
    name = str(_field(tool, "name") or _kind(call))
    turn.tool_calls.append(
        {"name": name, "arguments": arguments if isinstance(arguments, str) else _json(arguments)}
    )


def _json(value: object) -> str:
    fact = jsontext.capture({"payload": {"content": value}})[0]
    return jsontext.dumps(fact["payload"]["content"]).decode().lstrip()
