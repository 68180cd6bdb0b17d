"""The filters of `find`, which `search`, `subscribe` and every interface share.

A filter is one entry of `Filters`: its type, its help, how it is read, and which records pass.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, NamedTuple, TypedDict, get_args

from graphknow.errors import Invalid, did_you_mean, shown
from graphknow.model import jsontext
from graphknow.model.envelope import read_confidence
from graphknow.model.fields import AnyOf, Leaf, read_where, satisfies, with_aliases
from graphknow.model.iri import IRI, agent_iri, entity_iri, graph_iri, type_iri
from graphknow.model.record import Record
from graphknow.model.scope import ANY_TIME, place_key, places_of, scope_of
from graphknow.model.standing import STATES, Status
from graphknow.model.tags import folded, has_tag
from graphknow.model.times import Moment, exact_time, format_time, parse_moment


class Given(NamedTuple):
    """A filter's value as a caller gave it, and what its meaning depends on."""

    name: str
    value: Any
    agent: str | None
    now: int


def _text(given: Given) -> str:
    if not isinstance(given.value, str):
        raise Invalid(f"{given.name}: expected text, not {shown(given.value)}.")
    text: str = jsontext.capture(given.value)[0]
    return text


def _state(given: Given) -> str:
    if given.value not in STATES:
        raise Invalid(f"state: {shown(given.value)} is not one of {', '.join(STATES)}.")
    return str(given.value)


def _moment(given: Given) -> int:
    return parse_moment(given.value, given.name, given.now, end_of_day=given.name == "until")


def _each(value: Any) -> tuple[Any, ...]:
    return value if type(value) is AnyOf else (value,)


class Filter(NamedTuple):
    """`passes` has the last word. `sql` and `leaves` only let the indexes rule records out sooner."""

    help: str
    passes: Callable[[Record, Status, Any], bool]
    read: Callable[[Given], Any] = _text
    # Turns what `read` gave back into what a caller would give.
    show: Callable[[Any], object] = lambda value: value
    # A condition on the row `records r`, with the value as the parameter of the filter's name.
    sql: str | None = None
    # Entries that the index of field values has for every record that passes.
    leaves: Callable[[Any], list[Leaf]] | None = None
    # The table fills these in.
    name: str = ""
    annotation: Any = None


class Filters(TypedDict, total=False):
    """As callers give them. None is the same as leaving one out."""

    type: Annotated[
        str | None,
        Filter(
            "Of this type.",
            lambda record, _, type: record.header["type"] == type or type in record.detail.get("types", ()),
            lambda given: type_iri(given.value),
            IRI,
            # A document's row has only its first type.
            sql="(r.type = :type OR r.kind = 'document')",
        ),
    ]
    producer: Annotated[
        str | None,
        Filter(
            "Written by this agent.",
            lambda record, _, agent: record.header["owner"] == agent,
            lambda given: agent_iri(given.value, given.name),
            IRI,
            sql="r.owner = :producer",
        ),
    ]
    subject: Annotated[
        str | None,
        Filter(
            "About this entity or IRI, under any of its names.",
            lambda record, _, subject: record.detail.get("subject") in _each(subject),
            lambda given: entity_iri(given.value),
            IRI,
            sql="r.subject = :subject",
        ),
    ]
    where: Annotated[
        Mapping[str, Any] | None,
        Filter(
            "With these payload values, or values that pass $gt, $gte, $lt, $lte, $ne or $in.",
            lambda record, _, where: all(satisfies(record.content, *each) for each in where.items()),
            lambda given: read_where(given.value),
            leaves=lambda where: [
                each for each in where.items() if isinstance(each[1], str | int | float | AnyOf)
            ],
        ),
    ]
    since: Annotated[
        Moment | None,
        Filter(
            "With a timestamp at or after this time: 2027-01-04, or 2h (ago).",
            lambda record, _, time: record.header["time"] >= time,
            _moment,
            format_time,
            sql="r.time >= :since",
        ),
    ]
    until: Annotated[
        Moment | None,
        Filter(
            "With a timestamp at or before this time.",
            lambda record, _, time: record.header["time"] <= time,
            _moment,
            exact_time,
            sql="r.time <= :until",
        ),
    ]
    min_confidence: Annotated[
        float | None,
        Filter(
            "At least this confident.",
            lambda _, status, least: status.confidence is not None and status.confidence >= least,
            lambda given: read_confidence(given.value, given.name),
        ),
    ]
    state: Annotated[
        str | None,
        Filter(
            "draft, open, tested, confirmed or deprecated.",
            lambda _, status, state: status.state == state,
            _state,
        ),
    ]
    tag: Annotated[
        str | None,
        Filter(
            "With this tag.",
            lambda record, _, tag: has_tag(record, tag),
            leaves=lambda tag: [("@tags", AnyOf({tag, folded(tag)}))],
        ),
    ]
    scenario: Annotated[
        str | None,
        Filter(
            'In this scenario. "" means no scenario.',
            lambda record, _, scenario: record.detail.get("scenario", "") == scenario,
            leaves=lambda scenario: [("@scenario", scenario)] if scenario else [],
        ),
    ]
    geo: Annotated[
        str | None,
        Filter(
            "With this place in its geographic scope.",
            lambda record, _, place: place_key(place) in places_of(record.detail),
            leaves=lambda place: [("@geo_scope", place_key(place))],
        ),
    ]
    valid_at: Annotated[
        Moment | None,
        Filter(
            "Valid in the world at this time.",
            lambda record, status, time: scope_of(record.detail, status.ended).holds_at(time),
            lambda given: None if given.value == ANY_TIME else _moment(given),
            format_time,
            sql=":valid_at BETWEEN coalesce(r.valid_from, :valid_at) AND coalesce(r.valid_to, :valid_at)",
        ),
    ]
    graph: Annotated[
        str | None,
        Filter(
            'In this graph: a name, an IRI or "private".',
            lambda record, _, graph: record.header["graph"] == graph,
            lambda given: graph_iri(given.value, given.agent),
            IRI,
        ),
    ]
    history: Annotated[
        bool | None,
        Filter("Include deprecated facts.", lambda *_: True, lambda given: bool(given.value)),
    ]


def _table() -> Iterator[tuple[str, Filter]]:
    for name, hint in Filters.__annotations__.items():
        annotation, entry = get_args(hint)
        yield name, entry._replace(name=name, annotation=annotation)


FILTERS = dict(_table())


class Criteria(dict[str, Any]):
    """The filters that were given, with names and times resolved. Each reads as an attribute, or None."""

    def __init__(self, **values: Any) -> None:
        given = values.items()
        super().__init__(
            each for each in given if each[1] is not None and each[1] is not False and each[1] != {}
        )

    def __getattr__(self, name: str) -> Any:
        if name not in FILTERS:
            raise AttributeError(name)
        return self.get(name)

    def but(self, **changes: Any) -> "Criteria":
        return Criteria(**{**self, **changes})

    def with_aliases(self, names: Callable[[str], list[str]]) -> "Criteria":
        """The same filters, for every name of the entities in them."""
        subjects = names(self.subject) if isinstance(self.subject, str) else ()
        return self.but(
            subject=AnyOf(subjects) if len(subjects) > 1 else self.subject,
            where={path: with_aliases(each, names) for path, each in self.get("where", {}).items()},
        )

    def admits(self, record: Record, status: Status) -> bool:
        """Whether a fact or document passes every filter."""
        if record.body is None or record.header["kind"] == "rdf" or (status.reason and "history" not in self):
            return False
        return all(FILTERS[name].passes(record, status, value) for name, value in self.items())

    def conditions(self) -> list[str]:
        """They take `parameters`."""
        found = {name: sql for name in self if (sql := FILTERS[name].sql)}
        if type(self.subject) is AnyOf:
            found["subject"] = "r.subject IN (SELECT value FROM json_each(:subject))"
        return list(found.values())

    def parameters(self) -> dict[str, Any]:
        if type(self.subject) is AnyOf:
            return {**self, "subject": jsontext.dumps(list(self.subject)).decode()}
        return dict(self)

    def leaves(self) -> list[Leaf]:
        return [leaf for name, value in self.items() if (of := FILTERS[name].leaves) for leaf in of(value)]


def read_filters(filters: Mapping[str, Any], agent: str | None, now: int) -> Criteria:
    read: dict[str, Any] = {}
    for name, value in filters.items():
        if name not in FILTERS:
            cure = did_you_mean(name, FILTERS) or f" For a payload field, pass where={{{name!r}: ...}}."
            raise Invalid(f"there is no filter {shown(name)}.{cure}")
        if value is not None:
            read[name] = FILTERS[name].read(Given(name, value, agent, now))
    if read.get("state") == "deprecated":
        read["history"] = True
    return Criteria(**read)


def read_limit(limit: object) -> int | None:
    if limit is not None and (type(limit) is not int or not 0 <= limit < 2**62):
        raise Invalid(f"limit: expected a whole number from 0, not {shown(limit)}.")
    return limit
