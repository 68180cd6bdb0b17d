"""`search`: the best entries that pass the filters, a page at a time."""

from __future__ import annotations

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from itertools import islice
from typing import Any, NamedTuple

from graphknow.caller import Caller
from graphknow.errors import Invalid, LimitExceeded, shown
from graphknow.features.search.bm25 import Scored
from graphknow.features.search.ranking import Question
from graphknow.features.search.semantic import model_for
from graphknow.model.fact import present
from graphknow.model.filters import Criteria, read_filters, read_limit
from graphknow.model.iri import IRI
from graphknow.model.results.hit import Hit
from graphknow.model.text.excerpt import Excerpts
from graphknow.model.text.names import Wording, wordings
from graphknow.model.text.spelling import name_in
from graphknow.store.indexes.text_search import Corpus, Found, triples_of
from graphknow.store.view import View

LONGEST_TEXT = 20_000
_TIME_BYTES, _MARK_BYTES = 8, 5


class _Cursor(NamedTuple):
    """When the first page was read, and a mark for each hit since.

    A place in the order would not do, since every write moves every score.
    """

    time: int
    marks: list[bytes]

    @classmethod
    def read(cls, text: object) -> _Cursor:
        with suppress(ValueError, TypeError):
            data = urlsafe_b64decode(text + "==") if isinstance(text, str) else b""
            marks = [data[at : at + _MARK_BYTES] for at in range(_TIME_BYTES, len(data), _MARK_BYTES)]
            cursor = cls(int.from_bytes(data[:_TIME_BYTES], signed=True), marks)
            if marks and len(marks[-1]) == _MARK_BYTES and cursor.text() == text:
                return cursor
        raise Invalid(f"after: {shown(text)} is not a cursor. Pass the cursor of the last hit of a page.")

    def text(self) -> str:
        data = self.time.to_bytes(_TIME_BYTES, signed=True) + b"".join(self.marks)
        return urlsafe_b64encode(data).decode().rstrip("=")

    def remaining(self, view: View, scored: Scored, history: bool) -> Scored:
        """Without what was shown, and without new facts, or else a busy writer would leave no last page."""
        marks = set(self.marks)
        for found, score in scored:
            record = found.record
            is_new = record.received > self.time and not found.node and record.version == 1
            if not is_new and _mark(view, found, history) not in marks:
                yield found, score


def _mark(view: View, found: Found, history: bool) -> bytes:
    """The versions of a document are one row, unless the history is listed."""
    header = found.record.header
    version = found.record.version if history and not found.node else 0
    row = header["graph"], found.node or header["id"], bool(found.node), version
    return blake2b(" ".join(map(str, row)).encode(), digest_size=_MARK_BYTES).digest()


def search(
    caller: Caller,
    text: str,
    filters: Mapping[str, Any],
    limit: int | None,
    semantic: bool,
    after: str | None = None,
) -> list[Hit]:
    limit, cursor = read_limit(limit), None if after is None else _Cursor.read(after)
    wanted = None if limit is None else limit + 1 + len(cursor.marks if cursor else ())
    with best_first(caller, text, filters, wanted, semantic) as (view, criteria, scored):
        history = bool(criteria.history)
        scored = cursor.remaining(view, scored, history) if cursor else scored
        page = list(islice(scored, limit))
        hits = [_hit(view, found, score, text) for found, score in page]
        if hits and next(scored, None) is not None:
            time, marks = cursor or (view.now, [])
            marks = marks + [_mark(view, found, history) for found, _ in page]
            hits[-1] = replace(hits[-1], cursor=_Cursor(time, marks).text())
        return hits


@contextmanager
def best_first(
    caller: Caller, text: str, filters: Mapping[str, Any], wanted: int | None, semantic: bool
) -> Iterator[tuple[View, Criteria, Scored]]:
    """An open view, the filters, and what passes them. `wanted` is about how many will be taken."""
    if not isinstance(text, str):
        raise Invalid(f"text: expected the words to look for, not {shown(text)}.")
    if len(text) > LONGEST_TEXT:
        raise LimitExceeded(f"text: a search has at most {LONGEST_TEXT:,} characters. Shorten it.")
    with caller.read() as view:
        criteria = read_filters(filters, caller.agent, view.now)
        if not (semantic and text.strip() and (model := model_for(caller, view))):
            yield view, criteria, Question(Corpus(view), text, criteria).best_first()
            return
    from graphknow.features.search import hybrid

    # The model runs while no view is open.
    meaning = hybrid.prepare(caller, model, text)
    with caller.read() as view:
        corpus = Corpus(view)
        blend = partial(hybrid.fuse, corpus, criteria, meaning, wanted)
        yield view, criteria, Question(corpus, text, criteria).best_first(blend)


def _hit(view: View, found: Found, score: float, text: str) -> Hit:
    if (node := found.node) is None:
        record = present(found.record, found.status)
        return Hit(record.id, score, record.graph, record)
    labels, descriptions = wordings(triples_of(view, node, found.record)).get(node, Wording([], []))
    matches = Excerpts(text).matches
    label = max(labels, key=matches, default=name_in(node))
    description = max(descriptions, key=matches, default=None)
    return Hit(IRI(node), score, IRI(found.record.header["graph"]), label=label, description=description)
