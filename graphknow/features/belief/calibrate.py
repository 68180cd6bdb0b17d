"""`calibrate`: learns how far to trust each agent, from known answers, one graph and the common one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, NamedTuple

from graphknow.caller import Caller
from graphknow.errors import Denied, GraphknowError, Invalid, NotFound, shown
from graphknow.features.belief.agreement import Grade, learn
from graphknow.features.belief.questions import Ballots, Questions, Setting, questions_of, setting_of
from graphknow.features.belief.trust import Field, Trust, packed
from graphknow.features.permissions.agents import require_arbiter
from graphknow.model import jsontext
from graphknow.model.declarations import Declaration, declaration_for
from graphknow.model.envelope import read_envelope
from graphknow.model.fact_table import FactTable, column, columns
from graphknow.model.iri import COMMON_GRAPH, IRI, compact, entity_iri, graph_iri, type_iri
from graphknow.model.jsonout import iso
from graphknow.model.scope import place_key, places_of
from graphknow.model.statement import topic_of, value_at
from graphknow.model.times import to_datetime
from graphknow.model.voices import Origins, value_key
from graphknow.store import fact_tables, feedback, records, statements
from graphknow.store.decisions import Calibrated
from graphknow.store.transaction import Transaction
from graphknow.store.view import View

_DEPRECATIONS = ("outvoted", "retracted", "superseded", "expired")
_Poll = tuple[Ballots, dict[int, Hashable]]


class Answer(NamedTuple):
    """A known answer. Its `type` is None if it holds for facts of any type."""

    position: int
    type: str | None
    payload: dict[str, Any]
    setting: Setting = Setting()
    places: frozenset[str] = frozenset()


class Truth:
    """`count` answers were given, and those at the positions in `used` have met a fact."""

    def __init__(self, view: View, given: object, type: str | None, field: object) -> None:
        self._known: defaultdict[Hashable, list[Answer]] = defaultdict(list)
        self._aliases = view.aliases
        self.count = 0
        self.used: set[int] = set()
        if field is not None and not (isinstance(field, str) and isinstance(given, Mapping)):
            raise Invalid("field: it names the field that the answers in truth={subject: answer} are for.")
        if isinstance(given, Mapping):
            for subject, answer in given.items():
                value = jsontext.capture({"truth": answer})[0]["truth"]
                if field is None and not isinstance(value, dict):
                    raise Invalid(
                        f"truth: name the field that {shown(value)} answers, with field= (--field)."
                    )
                topic = self._aliases.canonical(entity_iri(subject, "truth"))
                self._add(topic, type, self._aliases.in_json({field: value} if field else value))
        elif isinstance(given, Iterable) and not isinstance(given, str | bytes):
            for position, fact in enumerate(given):
                try:
                    self._add_fact(view, jsontext.capture(fact)[0], type)
                except GraphknowError as error:
                    raise error.__class__(f"truth: {error.cause}", position) from None
        elif given is not None:
            raise Invalid(f"truth: expected a list of facts, or answers by subject, not {shown(given)}.")

    def _add_fact(self, view: View, fact: Any, type: str | None) -> None:
        if type and isinstance(fact, dict):
            fact.setdefault("semantic_type", type)
        header, detail = read_envelope(fact, COMMON_GRAPH, None, view.now)
        key = declaration_for(header["type"], view.declarations).key
        if "subject" in detail:
            detail["subject"] = self._aliases.canonical(detail["subject"])
        payload = self._aliases.in_json(fact["payload"])
        if (topic := topic_of(detail, payload, key)) is None:
            raise Invalid('it has neither a subject nor its type\'s "x-key". Say what the answer is about.')
        self._add(topic, header["type"], payload, setting_of(detail, view.now), places_of(detail))

    def _add(self, topic: Hashable, *answer: Any) -> None:
        self._known[topic].append(Answer(self.count, *answer))
        self.count += 1

    def about(self, type: str, questions: Questions) -> dict[int, list[Answer]]:
        """The answers that bear on each question that has any."""
        found: defaultdict[int, list[Answer]] = defaultdict(list)
        for number, topic in enumerate(questions.topics if self.count else ()):
            scope = questions.scopes[number]
            for answer in self._known.get(topic, ()):
                here = not answer.places or not answer.places.isdisjoint(map(place_key, scope.places))
                if here and answer.type in (None, type) and answer.setting[:2] == scope[:2]:
                    found[number].append(answer)
        return found

    def answers(self, known: Mapping[int, list[Answer]], ballots: Ballots) -> dict[int, Hashable]:
        """The key of the right value, for each question that has votes on this field."""
        keys: dict[int, Hashable] = {}
        texts = {isinstance(key, str) for key in ballots.keys}
        for number in known.keys() & ballots.question.tolist() if known else ():
            for answer in known[number]:
                if (value := value_at(answer.payload, ballots.field)) is not None:
                    self.used.add(answer.position)
                    if isinstance(value, str) not in texts:
                        form = "never as text" if isinstance(value, str) else "only as text"
                        cause = (
                            f"truth: facts give {ballots.field} {form}, so none could match {shown(value)}."
                        )
                        raise Invalid(f"{cause} Write it as they do.", answer.position)
                    if keys.setdefault(number, value_key(value)) != value_key(value):
                        cause = f"truth: it gives another {ballots.field} than an earlier answer. Keep one."
                        raise Invalid(cause, answer.position)
        return keys


@dataclass(frozen=True, slots=True)
class Calibration:
    """Each agent's record. `unmatched` counts the known answers that no fact speaks of.

    `elsewhere` names the caller's other graphs that hold facts: they were not learnt from.
    """

    time: datetime
    graph: IRI
    facts: int
    agents: dict[IRI, Trust]
    benchmarks: int
    unmatched: int
    elsewhere: tuple[IRI, ...]

    def to_json(self) -> dict[str, Any]:
        agents = {
            agent: asdict(trust) | {"levels": [level._asdict() for level in trust.levels]}
            for agent, trust in self.agents.items()
        }
        return {
            "time": iso(self.time),
            "graph": self.graph,
            "facts": self.facts,
            "agents": agents,
            "benchmarks": self.benchmarks,
            "unmatched": self.unmatched,
            "elsewhere": list(self.elsewhere),
        }


def _ballots(
    table: FactTable, questions: Questions, declared: Declaration, origins: Origins
) -> Iterator[Ballots]:
    payloads = [table.payloads[row] for row in questions.row.tolist()]
    fields: dict[str, tuple[Sequence[int], list[Any]]]
    if declared.exclusive is None:
        fields = columns(payloads)
    else:
        # Where a schema says which fields have one true value, to differ elsewhere is no error.
        fields = {name: (range(len(payloads)), column(payloads, name)) for name in declared.exclusive}
    for field, (at, values) in fields.items():
        if field not in declared.key:
            chosen = slice(None) if len(at) == len(payloads) else list(at)
            yield Ballots(table, field, questions.number[chosen], questions.row[chosen], values, origins)


def _fields(view: View, graphs: Sequence[str], truth: Truth) -> tuple[int, dict[Field, _Poll]]:
    """How many facts there are, and for each field its ballots and known answers."""
    count, found = 0, {}
    for type in statements.types_in(view, graphs):
        declared = declaration_for(type, view.declarations)
        # To be outvoted must not wipe a mistake from an agent's record.
        also, among = ["outvoted"], None
        # Without known answers, a fact that is alone in its question teaches nothing.
        if not (truth.count or records.any_merge(view)):
            among = statements.candidates(view, type, possible=True, agreeing=True)
        table = fact_tables.load(view, type, None, graphs, also, among)
        count += len(table) if among is None else statements.count(view, type, graphs, also)
        questions = questions_of(table, declared.key, view.now)
        known = truth.about(type, questions)
        questions = questions.comparable(known)
        if len(questions.row):
            origins = statements.origins(view, table.links(), graphs)
            for ballots in _ballots(table, questions, declared, origins):
                found[type, ballots.field] = ballots, truth.answers(known, ballots)
    return count, found


def _judged(view: View, graphs: Sequence[str]) -> tuple[dict[int, Grade], dict[int, int]]:
    """The grade that feedback gives each fact, and its balance."""
    grades, balance, verdicts = {}, {}, feedback.verdicts(view)
    for each in statements.standing(view, records.by_seqs(view, verdicts), _DEPRECATIONS):
        if each.graph in graphs:
            praised, blamed = verdicts[each.seq]
            grades[each.seq] = Grade(each.agent, each.stated, praised / (praised + blamed))
            balance[each.seq] = praised - blamed
    return grades, balance


def _require_calibrator(view: View, graph: str) -> None:
    require_arbiter(view, "calibrate")
    if graph not in view.access.readable:
        raise NotFound(f"there is no graph {graph}. See `graphs list`.")
    if graph not in view.access.writable:
        raise Denied(f"graph: {compact(view.access.actor)} may not write to {graph}.")


def calibrate(caller: Caller, given: object, type: object, field: object, graph: object) -> Calibration:
    caller.require_present()
    into = graph_iri(graph, caller.agent)
    graphs = list({COMMON_GRAPH, into})
    if isinstance(given, Iterator):
        # It may read the store itself.
        given = list(given)
    with caller.read() as view:
        _require_calibrator(view, into)
        truth = Truth(view, given, None if type is None else type_iri(type), field)
        count, polls = _fields(view, graphs, truth)
        judged, unstated = _judged(view, graphs), view.policy.unstated
        elsewhere = statements.graphs_with_facts(view, view.access.readable.difference(graphs))
    if truth.count and not truth.used:
        raise Invalid(
            f"truth: no fact in {into} answers any of these questions. Check their type, subjects and fields."
        )
    trust, answers = learn(list(polls.values()), *judged, unstated)
    fields = {
        name: (learnt, [ballots.example(key) for key in learnt.values])
        for (name, (ballots, _)), learnt in zip(polls.items(), answers, strict=True)
        if learnt
    }

    def decide(tx: Transaction) -> int:
        _require_calibrator(tx, into)
        return tx.append([Calibrated(graph=into, body=packed(tx, trust, fields))])[0].time

    agents = {IRI(agent): record for agent, record in trust.items()}
    marks = len(truth.used), truth.count - len(truth.used)
    time = to_datetime(caller.write(decide))
    return Calibration(time, into, count, agents, *marks, tuple(map(IRI, elsewhere)))
