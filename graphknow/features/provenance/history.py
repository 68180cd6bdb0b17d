"""`log` and `history`: who changed what, and when."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from heapq import merge
from itertools import groupby, islice
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Invalid, NotFound, did_you_mean, shown
from graphknow.features.facts.given_ids import given_node
from graphknow.model.filters import Criteria, read_limit
from graphknow.model.iri import IRI, agent_iri, graph_iri
from graphknow.model.iteration import batched
from graphknow.model.record import Record
from graphknow.model.results.entry import Entry
from graphknow.model.times import parse_moment, to_datetime
from graphknow.store import log, records
from graphknow.store.events import Description, Event, Logged, kinds
from graphknow.store.events.erasure import Erased
from graphknow.store.events.records import Added, Retired
from graphknow.store.find import passes
from graphknow.store.view import View

_AT_ONCE = 32
# An entry under the number of its event, which only the operator's entries show.
_Numbered = tuple[int, Entry]


def entries_of(view: View, logged: Logged[Event]) -> Iterator[Entry]:
    """What the caller is shown of an event: often nothing."""
    event = logged.event
    if event.is_logged_in(view.branch) and (view.agent is None or event.is_shown(view, logged)):
        yield from (_entry(view, logged, event.KIND, each) for each in event.describe(view, logged))


def _entry(view: View, logged: Logged[Event], kind: str, said: Description) -> Entry:
    details = {key: _named(value) for key, value in said.details.items() if value is not None}
    what = said.action, _named(said.id), IRI(said.graph) if said.graph else None, details, said.text
    seq = logged.seq if view.agent is None else None
    return Entry(to_datetime(logged.time), IRI(logged.actor), kind, *what, seq)


def _named(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_named, value))
    return IRI(value) if isinstance(value, str) and ":" in value and not value[0].isdigit() else value


def read_log(
    caller: Caller, since: object, until: object, actor: object, kind: object, graph: object, limit: object
) -> list[Entry]:
    most, now = read_limit(limit), caller.now()
    start = None if since is None else parse_moment(since, "since", now)
    end = None if until is None else parse_moment(until, "until", now, end_of_day=True)
    by = None if actor is None else agent_iri(actor, "actor")
    within = None if graph is None else graph_iri(graph, caller.agent)
    with caller.read() as view:
        events = log.newest_first(view, start, end, by, None if kind is None else _kinds(kind), within)
        entries = (each for event in events for each in entries_of(view, event))
        return list(islice((each for each in entries if within in (None, each.graph)), most))


def _kinds(wanted: object) -> list[str]:
    known = kinds()
    if found := [kind for kind in known if wanted in (kind, kind.partition(".")[0])]:
        return found
    areas = sorted({kind.partition(".")[0] for kind in known})
    cure = did_you_mean(str(wanted), [*known, *areas]) or f" The areas are: {', '.join(areas)}."
    raise Invalid(f"kind: there are no events of the kind {shown(wanted)}.{cure}")


def history(caller: Caller, given: object, limit: object) -> list[Entry]:
    iri, most = given_node(caller, given, "iri"), read_limit(limit)
    with caller.read() as view:
        describers = list(records.describing(view, [iri], ()))
        pieces = [record for record in describers if record.header["kind"] == "rdf"]
        documents = {record.seq for record in describers if record.header["kind"] != "rdf"}
        both = _of_records(view, iri, documents), _of_triples(view, iri, pieces)
        found = list(islice(merge(*both, key=lambda pair: -pair[0]), most))
    if not found and most != 0:
        raise NotFound(f"nothing has happened to {iri}. Check the IRI.")
    return [each for _, each in reversed(found)]


def _about(view: View, subject: IRI) -> Iterator[int]:
    """The events of the records that `find` has on a subject, newest first. They are read as needed."""
    criteria = Criteria(subject=subject, history=True)
    for some in batched(log.about_subject(view, subject), _AT_ONCE):
        found = {
            record.seq
            for record in records.by_seqs(view, {number for _, number in some})
            if passes(view, criteria, record, view.status(record))
        }
        yield from (event for event, number in some if number in found)


def _of_records(view: View, iri: IRI, describers: set[int]) -> Iterator[_Numbered]:
    versions = list(records.versions(view, iri))
    numbers = describers | {record.seq for record in versions}
    successors = {record.seq for record in records.linking_to(view, iri, "supersedes")}
    falls = {taint.fell for record in versions for taint in view.status(record).taints}
    own = sorted(numbers | successors | falls | log.mentioning(view, [iri, *numbers]), reverse=True)
    seqs = (seq for seq, _ in groupby(merge(own, _about(view, iri), reverse=True)))
    for event in (event for some in batched(seqs, _AT_ONCE) for event in log.read(view, some)):
        for each in entries_of(view, _narrowed(view, event, iri, numbers)):
            tainted = {"tainted": iri} if event.seq in falls else {}
            yield event.seq, replace(each, details=each.details | tainted)


def _narrowed(view: View, logged: Logged[Event], iri: IRI, numbers: set[int]) -> Logged[Event]:
    """One erasure may name many records that have nothing to do with this IRI."""
    if not isinstance(event := logged.event, Erased):
        return logged
    about = {each.seq for each in records.by_seqs(view, event.redacted) if each.detail.get("subject") == iri}
    erased, redacted = numbers.intersection(event.records), about | numbers.intersection(event.redacted)
    if not (erased or redacted):
        return logged
    return logged._replace(event=replace(event, records=sorted(erased), redacted=sorted(redacted)))


def _of_triples(view: View, iri: IRI, pieces: list[Record]) -> Iterator[_Numbered]:
    """A change rewrites whole pieces, so only the difference in what they say of the node counts."""
    lines = {piece.seq: set(records.lines_about(piece.stored_triples, {iri})) for piece in pieces}
    writes: dict[tuple[int, str, str], tuple[Logged[Event], set[str], set[str]]] = {}
    for logged in log.read(view, lines.keys() | log.mentioning(view, lines)):
        seq, time, actor, event = logged
        if event.branch not in (0, view.branch):
            continue
        if isinstance(event, Added):
            _, came, _ = writes.setdefault((time, actor, event.record["graph"]), (logged, set(), set()))
            came.update(lines[seq])
        elif isinstance(event, Retired):
            _, _, went = writes.setdefault((time, actor, event.graph), (logged, set(), set()))
            went.update(lines[event.record])
    for (_, _, graph), (last, came, went) in writes.items():
        if came != went:
            counts = {"added": len(came - went), "removed": len(went - came)}
            said = Description("changed the triples about", iri, graph, counts)
            yield last.seq, _entry(view, last, "rdf.changed", said)
