"""`calibrate`: learns how far to trust each agent, from one graph and the common one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from graphknow.errors import Denied, GraphknowError, Invalid, NotFound, shown
from graphknow.features.engine import Caller
from graphknow.features.evolution.calibration import Field, packed
from graphknow.features.evolution.resolving import require_arbiter
from graphknow.ledger import claims, feedback, records, statements
from graphknow.ledger.events import Event
from graphknow.ledger.transaction import Transaction
from graphknow.ledger.view import View
from graphknow.model import jsontext
from graphknow.model.declarations import Declaration, declaration_for
from graphknow.model.envelope import read_envelope
from graphknow.model.iri import COMMON_GRAPH, IRI, compact, entity_iri, graph_iri, type_iri
from graphknow.model.jsonout import iso
from graphknow.model.learning import Grade, Question, learn
from graphknow.model.questions import by_matter, by_place, by_type, matter_of
from graphknow.model.statement import (
    Statement,
    claims_about,
    distinct,
    fields_in,
    places_of,
    topic_of,
    value_at,
)
from graphknow.model.times import to_datetime
from graphknow.model.trust import Trust
from graphknow.model.voices import uncounted, value_key

_DEPRECATIONS = ("outvoted", "retracted", "superseded", "expired")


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


class _Truth:
    """The known answers: for a type, or None for any, and a matter, the places and the payload."""

    def __init__(self, view: View, given: object, type: str | None, field: object) -> None:
        self._view = view
        self._known: defaultdict[Hashable, list[tuple[int, frozenset[str], dict[str, Any]]]] = defaultdict(
            list
        )
        self.count = 0
        self.used: set[int] = set()
        if field is not None and not (isinstance(field, str) and isinstance(given, Mapping)):
            raise Invalid("field: it names the field that the answers in truth={subject: answer} are for.")
        if isinstance(given, Mapping) and "payload" not in given:
            for subject, answer in jsontext.capture(given)[0].items():
                if field is None and not isinstance(answer, dict):
                    raise Invalid(f"truth: name the field that {shown(answer)} answers, with field=.")
                self._add(
                    type, (entity_iri(subject, "truth"), None, None), (), {field: answer} if field else answer
                )
        elif isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping):
            for position, fact in enumerate(given):
                try:
                    self._add_fact(fact, type)
                except GraphknowError as error:
                    raise error.__class__(f"truth: {error.cause}", position) from None
        elif given is not None:
            raise Invalid(f"truth: expected a list of facts, or answers by subject, not {shown(given)}.")

    def _add_fact(self, given: object, type: str | None) -> None:
        view, fact = self._view, jsontext.capture(given)[0]
        if type and isinstance(fact, dict):
            fact.setdefault("semantic_type", type)
        header, detail = read_envelope(fact, COMMON_GRAPH, None, view.now)
        topic = topic_of(
            detail, fact["payload"], declaration_for(header["type"], claims.declarations(view)).key
        )
        if topic is None:
            raise Invalid('it has neither a subject nor its type\'s "x-key". Say what the answer is about.')
        self._add(header["type"], matter_of(topic, detail, view.now), places_of(detail), fact["payload"])

    def _add(
        self, type: str | None, matter: Hashable, places: Iterable[str], payload: dict[str, Any]
    ) -> None:
        self._known[type, matter].append((self.count, frozenset(places), payload))
        self.count += 1

    def answer(self, type: str, matter: Hashable, places: Sequence[str], field: str) -> Hashable:
        for number, own, payload in (
            *self._known.get((type, matter), ()),
            *self._known.get((None, matter), ()),
        ):
            value = value_at(payload, field)
            if value is not None and (not own or any(place.casefold() in own for place in places)):
                self.used.add(number)
                return value_key(value)
        return None


def _questions(
    view: View, facts: list[Statement], graphs: Sequence[str], truth: _Truth
) -> dict[Field, list[Question]]:
    origins, known = statements.origins(view, facts, graphs), claims.declarations(view)
    found: defaultdict[Field, list[Question]] = defaultdict(list)
    for type, typed in by_type(facts).items():
        declared = declaration_for(type, known)
        for matter, members in by_matter(typed, declared.key, view.now):
            if matter.topic is None or (len(members) == 1 and not truth.count):
                continue
            for places, here in by_place(members):
                for field, giving in _fields(here, declared):
                    said = claims_about(giving, field)
                    left = uncounted(said, origins)
                    voices = [claim for claim in said if claim.id not in left] if left else said
                    answer = truth.answer(type, matter, places, field) if truth.count and said else None
                    found[type, field].append(Question(voices, answer))
    return found


def _fields(facts: list[Statement], declared: Declaration) -> Iterator[tuple[str, list[Statement]]]:
    """Where a schema says which fields have one true value, differing elsewhere is no error."""
    if declared.exclusive is not None:
        return ((field, facts) for field in declared.exclusive)
    giving: defaultdict[str, list[Statement]] = defaultdict(list)
    for each in facts:
        for field in dict(fields_in(each.payload)):
            giving[field].append(each)
    return ((field, some) for field, some in giving.items() if field not in declared.key)


def _judged(view: View, graphs: Sequence[str]) -> tuple[dict[str, Grade], dict[str, int]]:
    """The grade that feedback gives each fact, and its balance."""
    grades, balance, verdicts = {}, {}, feedback.verdicts(view)
    for each in statements.standing(view, records.by_seqs(view, verdicts), _DEPRECATIONS):
        if each.graph in graphs:
            praised, blamed = verdicts[each.seq]
            grades[each.id] = Grade(each.agent, each.stated, praised / (praised + blamed))
            balance[each.id] = praised - blamed
    return grades, balance


def _examples(questions: list[Question], keys: Sequence[Hashable], numbers: Mapping[str, int]) -> list[int]:
    giving = {claim.key: claim for question in questions for claim in question.voices} if keys else {}
    return [numbers[giving[key].id] for key in keys]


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
        given = list(given)
    with caller.read() as view:
        _require_calibrator(view, into)
        truth = _Truth(view, given, None if type is None else type_iri(type), field)
        # To be outvoted must not wipe a mistake from an agent's record.
        facts = statements.facts(view, graphs=graphs, also=["outvoted"])
        facts = distinct(facts) if len(graphs) > 1 else facts
        questions = _questions(view, facts, graphs, truth)
        judged, unstated = _judged(view, graphs), view.policy.unstated
        elsewhere = statements.graphs_with_facts(view, view.access.readable.difference(graphs))
    if truth.count and not truth.used:
        raise Invalid(
            f"truth: no fact in {into} answers any of these questions. Check their type, subjects and fields."
        )
    trust, answers = learn(list(questions.values()), *judged, unstated)
    numbers = {each.id: each.seq for each in facts}
    fields = {
        name: (learnt, _examples(asked, learnt.values, numbers))
        for (name, asked), learnt in zip(questions.items(), answers, strict=True)
        if learnt
    }

    def decide(tx: Transaction) -> int:
        _require_calibrator(tx, into)
        return tx.append([Event("belief.calibrated", {"graph": into}, packed(tx, trust, fields))])[0].time

    agents = {IRI(agent): record for agent, record in trust.items()}
    marks = len(truth.used), truth.count - len(truth.used)
    time = to_datetime(caller.write(decide))
    return Calibration(time, into, len(facts), agents, *marks, tuple(map(IRI, elsewhere)))
