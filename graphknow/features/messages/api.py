"""Conversations and text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from graphknow.declaration import Arg, Part, TargetGraph, Wait, writes
from graphknow.formats.files import PathLike
from graphknow.model.times import Duration

if TYPE_CHECKING:
    from graphknow.features.facts.add import Added

Tags = Annotated[Sequence[str] | None, Arg("Words to find the new facts by.", "TAG")]


class MessagesApi(Part):
    @writes
    def add_messages(
        self,
        messages: Annotated[
            Iterable[Any], Arg("Each has content, and role or name, as OpenAI, Anthropic or LangChain do.")
        ],
        conversation: Annotated[
            str | None, Arg("The conversation of the messages that name none. Default: default.", "NAME")
        ] = None,
        *,
        tags: Tags = None,
        ttl: Annotated[Duration | None, Arg("Deprecate the new turns after this long: 90m, 7d.")] = None,
        graph: TargetGraph = None,
        wait: Wait = None,
    ) -> Added:
        """Stores each turn of a chat as a fact of the type `message`, in one commit.

        Send the whole transcript, its latest part or only the new turns: a turn is stored once, and an
        edited one supersedes its earlier version. A message may have a `timestamp`, a `fact_id` and a
        `conversation` of its own.
        """
        from graphknow.features.messages.conversations import add_messages

        return add_messages(self._caller, messages, conversation, {"tags": tags, "ttl": ttl}, graph, wait)

    @writes
    def add_text(
        self,
        path: PathLike | None = None,
        *,
        text: Annotated[str | None, Arg("Markdown or plain text, in place of a file.", required=True)] = None,
        name: Annotated[
            str | None, Arg("The document's name or IRI. Default: the file's path, or a digest of the text.")
        ] = None,
        tags: Tags = None,
        graph: TargetGraph = None,
        wait: Wait = None,
    ) -> Added:
        """Splits a document by its headings, and stores each part as a fact of the type `passage`.

        Every passage cites the document. When the document is added again, a changed passage supersedes
        its earlier version, and one that is gone is retracted.
        """
        from graphknow.features.messages.text import add_text

        return add_text(self._caller, path, text, name, {"tags": tags}, graph, wait)
