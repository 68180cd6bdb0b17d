"""The filters of `find`, which `search` and `subscribe` share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

from graphknow.errors import Invalid, did_you_mean, shown
from graphknow.model import jsontext
from graphknow.model.envelope import read_confidence
from graphknow.model.fields import has_value, link_target
from graphknow.model.iri import agent_iri, entity_iri, graph_iri, type_iri
from graphknow.model.record import Record
from graphknow.model.standing import STATES, Status
from graphknow.model.times import Moment, parse_moment

_COMPARISONS = {
    "<",
    "<=",
    ">",
    ">=",
    "!=",
    "$lt",
    "$lte",
    "$gt",
    "$gte",
    "$ne",
    "$eq",
    "$in",
    "$nin",
    "$regex",
}


class Filters(TypedDict, total=False):
    """As callers give them. None is the same as leaving one out."""

    type: str | None
    producer: str | None
    subject: str | None
    since: Moment | None
    until: Moment | None
    min_confidence: float | None
    where: Mapping[str, Any] | None
    state: str | None
    tag: str | None
    scenario: str | None
    geo: str | None
    valid_at: Moment | None
    graph: str | None
    history: bool | None


class Criteria(NamedTuple):
    """The filters, with names and times resolved."""

    type: str | None = None
    producer: str | None = None
    subject: str | None = None
    since: int | None = None
    until: int | None = None
    min_confidence: float | None = None
    where: tuple[tuple[str, Any], ...] = ()
    state: str | None = None
    tag: str | None = None
    scenario: str | None = None
    geo: str | None = None
    valid_at: int | None = None
    graph: str | None = None
    history: bool = False

    def admits(self, record: Record, status: Status, actor: str) -> bool:
        """Whether a record in a readable graph passes every filter."""
        header = record.header
        return (
            self.admits_status(record, status, actor)
            and header["kind"] != "rdf"
            and self.graph in (None, header["graph"])
            and self.producer in (None, header["owner"])
            and (self.since is None or header["time"] >= self.since)
            and (self.until is None or header["time"] <= self.until)
            and self.subject in (None, record.detail.get("subject"))
            and (self.type in (None, header["type"]) or self.type in record.detail.get("types", ()))
            and (self.valid_at is None or holds_at(record, self.valid_at))
            and self.admits_content(record)
        )

    def admits_status(self, record: Record, status: Status, actor: str) -> bool:
        if record.body is None or (status.reason and not self.history):
            return False
        # The operator is shown the drafts of others only on asking for drafts.
        if "draft" in record.header and record.header["owner"] != actor and record.standing.draft:
            return self.state == "draft" == status.state and self._sure_enough(status)
        return (self.state is None or self.state == status.state) and self._sure_enough(status)

    def _sure_enough(self, status: Status) -> bool:
        least = self.min_confidence
        return least is None or (status.confidence is not None and status.confidence >= least)

    def admits_content(self, record: Record) -> bool:
        return (
            (self.tag is None or self.tag in record.detail.get("tags", ()))
            and (self.geo is None or self.geo in record.detail.get("geo_scope", ()))
            and (self.scenario is None or self.scenario == record.detail.get("scenario"))
            and all(has_value(record.content, path, wanted) for path, wanted in self.where)
        )


def holds_at(record: Record, time: int) -> bool:
    return record.detail.get("valid_from", time) <= time <= record.detail.get("valid_to", time)


def read_filters(filters: Mapping[str, Any], agent: str | None, now: int) -> Criteria:
    read: dict[str, Any] = {}
    for name, value in filters.items():
        if name not in Criteria._fields:
            cure = (
                did_you_mean(name, Criteria._fields) or f" For a payload field, pass where={{{name!r}: ...}}."
            )
            raise Invalid(f"there is no filter {shown(name)}.{cure}")
        if value is not None:
            read[name] = _read(name, value, agent, now)
    if read.get("state") == "deprecated":
        read["history"] = True
    return Criteria(**read)


def _read(name: str, value: Any, agent: str | None, now: int) -> Any:
    match name:
        case "type":
            return type_iri(value)
        case "producer":
            return agent_iri(value, name)
        case "subject":
            return entity_iri(value)
        case "since" | "until" | "valid_at":
            return parse_moment(value, name, now, end_of_day=name == "until")
        case "min_confidence":
            return read_confidence(value, name)
        case "where":
            if not isinstance(value, Mapping):
                raise Invalid(f'where: expected values by field, as {{"year": 1999}}, not {shown(value)}.')
            wanted = jsontext.capture({"where": value})[0]["where"]
            for path, each in wanted.items():
                if type(each) is dict and each and each.keys() <= _COMPARISONS:
                    raise Invalid(
                        f"where: {shown(path)} is matched exactly. To compare, use query with a FILTER."
                    )
            return tuple((path, link_target(each) or each) for path, each in wanted.items())
        case "graph":
            return graph_iri(value, agent)
        case "history":
            return bool(value)
        case "state" if value not in STATES:
            raise Invalid(f"state: {shown(value)} is not one of {', '.join(STATES)}.")
    if not isinstance(value, str):
        raise Invalid(f"{name}: expected text, not {shown(value)}.")
    return jsontext.capture(value)[0]


def read_limit(limit: object) -> int | None:
    if limit is not None and (type(limit) is not int or not 0 <= limit < 2**62):
        raise Invalid(f"limit: expected a whole number from 0, not {shown(limit)}.")
    return limit
