"""The tools that store conversations and documents."""

from __future__ import annotations

from typing import Annotated, Any

from graphknow.declaration import Arg
from graphknow.integrations.mcp.replies import filled
from graphknow.integrations.mcp.tool import Hint, Json, Session, tool
from graphknow.integrations.mcp.writes import TargetGraph, target_graph

_TEXT = {"type": "string"}
_MESSAGE = {
    "type": "object",
    "properties": dict.fromkeys(("role", "name", "content", "timestamp"), _TEXT),
    "required": ["content"],
}


@tool(
    "Remember a chat",
    "adds",
    {"messages": [{"role": "user", "content": "I moved to Kyoto."}], "conversation": "move"},
    idempotent=True,
)
def add_messages(
    session: Session,
    messages: Annotated[list[Any], Arg("In order, each with role or name."), Hint("turns", items=_MESSAGE)],
    conversation: Annotated[str | None, Arg("Its name."), Hint("conversation_id thread session")] = None,
    graph: TargetGraph = None,
) -> Json:
    """Store the turns of a chat. Sending it again adds only new turns."""
    return _counts(session.kg.add_messages(messages, conversation, graph=target_graph(session.kg, graph)))


@tool("Remember a document", "adds", {"text": "# Returns\nWithin 30 days.", "name": "terms"}, idempotent=True)
def add_text(
    session: Session,
    text: Annotated[str, Arg("Markdown or plain text."), Hint("content markdown body", prose=True)],
    name: Annotated[str | None, Arg("Its name or URL."), Hint("title document source url")] = None,
    graph: TargetGraph = None,
) -> Json:
    """Store a document as passages. It replaces your earlier one of that name."""
    return _counts(session.kg.add_text(text=text, name=name, graph=target_graph(session.kg, graph)))


def _counts(added: Any) -> Json:
    return {"added": added.added, **filled({key: value or None for key, value in added.to_json().items()})}
