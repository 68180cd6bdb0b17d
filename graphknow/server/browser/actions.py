"""The actions. Each is the library's method of its name, which one page previews and then carries out.

The preview is the write itself, stopped before its commit, so it meets the same permissions and rules. The
form carries a stamp of what was shown, and the write is committed only if it still has that stamp.
"""

from __future__ import annotations

from collections.abc import Callable
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from starlette.responses import Response

from graphknow.api import KnowledgeGraph, operations
from graphknow.declaration import FeedbackKind
from graphknow.errors import Invalid, shown
from graphknow.model.iri import split_iris
from graphknow.server.browser.page import Context, Visit, beside_form, drawn
from graphknow.server.exchange import Exchange
from graphknow.server.forms import form_of

if TYPE_CHECKING:
    from graphknow.model.results.preview import Preview


class Subject(NamedTuple):
    """What an action is about. `state` is what the page shows of it, beyond the records that would change."""

    kind: str
    shown: Any
    address: str
    state: object = None


def _record(visit: Visit) -> Subject:
    record = visit.kg.get(visit.required("id"), visit.get("graph"))
    return Subject("records", [record], visit.url("/node", id=record.id, graph=visit.get("graph")))


def _copies(visit: Visit) -> Subject:
    ids = dict.fromkeys([visit.required("keep"), *split_iris(visit.required("ids"))])
    return Subject("records", [visit.kg.get(id, visit.get("graph")) for id in ids], visit.url("/duplicates"))


def _conflict(visit: Visit) -> Subject:
    conflict = visit.kg.conflicts.get(visit.required("id"))
    sides = [(side.facts, side.supporters) for side in conflict.sides]
    return Subject("conflict", conflict, visit.url("/conflicts", status="all"), sides)


def _entities(visit: Visit) -> Subject:
    found = [visit.kg.entities.get(visit.required(field)) for field in ACTIONS[visit["do"]].fields]
    return Subject("entities", found, visit.url("/node", id=found[-1].iri), found)


def _branch(visit: Visit) -> Subject:
    branch, diff = (read(visit.required("name")) for read in (visit.kg.branches.get, visit.kg.branches.diff))
    return Subject("branch", (branch, diff), visit.url("/branches", branch=None), diff.to_json())


class Action(NamedTuple):
    """`fields` are those of the address that the method takes. `note` is its parameter for a note, if any."""

    title: str
    meaning: str
    subject: Callable[[Visit], Subject]
    fields: tuple[str, ...]
    optional: tuple[str, ...] = ()
    note: str | None = "note"


ACTIONS = {
    "retract": Action(
        "Retract",
        "It leaves searches and queries, and stays in the history. This cannot be undone.",
        *(_record, ("id",), ("graph",), "reason"),
    ),
    "reaffirm": Action(
        "Reaffirm",
        "You say that it still holds, although a source of it does not.",
        *(_record, ("id",), ("graph",)),
    ),
    "feedback": Action(
        "Give feedback",
        "Each kind counts once for each agent, and a producer cannot raise its own confidence.",
        *(_record, ("id", "kind"), ("graph",)),
    ),
    "conflicts.resolve": Action(
        "Settle the conflict",
        "The facts of the other sides are outvoted. Reopening the conflict brings them back.",
        *(_conflict, ("id",), ("winner",)),
    ),
    "conflicts.reopen": Action(
        "Reopen the conflict",
        "The facts that were outvoted are live again.",
        *(_conflict, ("id",)),
    ),
    "entities.merge": Action(
        "Merge the entities",
        "The first name becomes an alias of the second, until they are split. "
        "If you are neither the operator nor an arbiter, the merge is only proposed.",
        *(_entities, ("names", "into")),
    ),
    "entities.split": Action(
        "Split the entity",
        "The alias is an entity of its own again, with the facts that were written under its name.",
        *(_entities, ("name",)),
    ),
    "merge_duplicates": Action(
        "Merge the duplicates",
        "The first fact is kept. It supersedes the others, and its lineage takes in theirs.",
        *(_copies, ("ids", "keep"), ("graph",)),
    ),
    "branches.merge": Action(
        "Merge the branch",
        "Its changes become real in one commit, and the branch is closed. This cannot be undone.",
        *(_branch, ("name",)),
    ),
    "branches.drop": Action(
        "Drop the branch",
        "Its changes are discarded. This cannot be undone.",
        *(_branch, ("name",), (), None),
    ),
}


class _Stopped(Exception):
    """Rolls back the write."""


def _call(name: str, visit: Visit, note: str) -> Callable[[KnowledgeGraph], object]:
    action, method = ACTIONS[name], operations.methods()[name]
    given: dict[str, Any] = {field: visit.required(field) for field in action.fields}
    given |= {field: visit.get(field) for field in action.optional}
    given |= {action.note: note or None} if action.note else {}
    if "ids" in given:
        given["ids"] = split_iris(given["ids"])
    if "names" in given:
        given["names"] = [given["names"]]
    return lambda kg: method.call(kg, **given)


def _attempt(name: str, visit: Visit, note: str, confirmed: str | None, context: Context) -> Context:
    """Fills the context as it goes, so that a refusal is shown beside what it is about."""
    if visit.refused:
        # Without its branch or its time, the address would mean another action.
        raise Invalid("the address has a bad value. Go back, and choose the action again.")
    call = _call(name, visit, note)
    subject = context["subject"] = ACTIONS[name].subject(visit)
    if visit["as_of"]:
        raise Invalid("the past cannot be changed. Return to the present first.")

    def check(preview: Preview) -> None:
        stamp = sha256(repr((name, visit.branch, preview.digest, subject.state)).encode()).hexdigest()
        context.update(preview=preview, stamp=stamp)
        if stamp != confirmed:
            raise _Stopped

    try:
        result = visit.kg.review(call, check)
    except _Stopped:
        return {}
    # A conflict that stays open says why.
    return {"is_done": context["preview"] is not None, "why": getattr(result, "why", None)}


def _page(visit: Visit, note: str, confirmed: str | None) -> Context:
    name = visit.required("do")
    if name not in ACTIONS:
        raise Invalid(f"do: {shown(name)} is not one of {', '.join(ACTIONS)}.")
    context = dict.fromkeys(("subject", "preview", "is_done", "why"))
    outcome = beside_form(lambda: _attempt(name, visit, note, confirmed, context))
    form = {"note": note, "was_sent": confirmed is not None, "kinds": get_args(FeedbackKind)}
    return {"name": name, "action": ACTIONS[name], **form, **context, **outcome}


async def act(exchange: Exchange) -> Response:
    """Only a POST has a body, and so only a POST can confirm."""
    form = {name: values[-1] for name, values in form_of(await exchange.body()).items()}
    note = form.get("note", "").replace("\r\n", "\n").strip()
    return await drawn("act", lambda visit: _page(visit, note, form.get("stamp")))(exchange)
