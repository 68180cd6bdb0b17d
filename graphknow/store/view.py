"""The view: one consistent reading of the ledger, and the one rule for which records count in it.

Every read of records takes a view, and gets only what that view shows. The rule stands here twice, for
records in Python and for rows in SQL, and a property test holds the two together.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Collection, Hashable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from graphknow.errors import NotFound
from graphknow.model import jsontext
from graphknow.model.context import RELATION
from graphknow.model.declarations import Declaration, declaration_for, declared_in
from graphknow.model.fact import Document, Fact, present
from graphknow.model.ids import digest
from graphknow.model.policy import Policy
from graphknow.model.record import Record
from graphknow.model.record_rdf import relation_line
from graphknow.model.scope import DEFAULT_OUTLOOK, Outlook, Scope, scope_of
from graphknow.model.standing import Ending, Status, Taints, status_of
from graphknow.store import branches, taint
from graphknow.store.aliases import Aliases, last_change
from graphknow.store.permissions import EVERYONE, Access, access_in_branch, access_of

if TYPE_CHECKING:
    from graphknow.store.succession import Succession

T = TypeVar("T")

HEAD = "SELECT seq, time, config, chain FROM events ORDER BY seq DESC LIMIT 1"


class Rule(NamedTuple):
    key: str
    header: dict[str, Any]
    body: bytes
    seq: int


def shows_draft(author: str, actor: str) -> bool:
    """Whose drafts stand in an agent's lists and queries. Both SPARQL engines ask here too."""
    return author == actor


class Settings:
    """What is cached until an event reconfigures the store."""

    __slots__ = (
        "access",
        "aliases",
        "aliases_changed",
        "branches",
        "built",
        "config",
        "epoch",
        "has_branches",
        "rules_changed",
        "taints",
    )

    def __init__(self, db: sqlite3.Connection, config: int, earlier: Settings | None = None) -> None:
        self.config = config
        self.rules_changed: int
        self.epoch: int
        self.rules_changed, self.epoch = db.execute(
            "SELECT coalesce(max(coalesce(until, since)), 0), (SELECT coalesce(max(seq), 0) FROM epochs) "
            "FROM rules"
        ).fetchone()
        self.aliases_changed = last_change(db, config)
        self.aliases: dict[object, Any] = {}
        self.access: dict[tuple[str | None, int], Access] = {}
        self.has_branches = db.execute("SELECT 1 FROM branches LIMIT 1").fetchone() is not None
        # What an agent may do in a branch that it has entered.
        self.branches: dict[tuple[str | None, int], str] = {}
        self.built: dict[object, Any] = {}
        self.taints: dict[object, taint.Cache] = {}
        if earlier and (earlier.rules_changed, earlier.epoch) == (self.rules_changed, self.epoch):
            self.built = earlier.built


def _in_branch(branch: int | None) -> str:
    return "1" if branch is None else f"+r.branch IN (0, {branch})" if branch else "NOT r.branch"


@lru_cache(maxsize=4096)
def _with_rule(
    sql: str,
    filters: bool,
    is_past: bool,
    one_graph: bool,
    is_operator: bool,
    branch: int,
    all_branches: bool,
) -> str:
    """Spells out the conditions on `records r` that `View.execute` describes."""
    draft, retired = "r.draft", "r.retired"
    exists = ["r.graph = :graph" if one_graph else "r.graph IN (SELECT value FROM json_each(:graphs))"]
    if is_past:
        draft = "(r.draft OR coalesce(r.published > :seq, 0))"
        retired = (
            "iif(r.retired IS 'erased', r.retired, nullif(coalesce((SELECT coalesce(retired, '') FROM past "
            "WHERE record = r.seq AND until > :seq ORDER BY until LIMIT 1), r.retired), ''))"
        )
    if branch:
        draft, retired = branches.draft_sql(branch, draft), branches.retired_sql(branch, retired)
    here = _in_branch(None if all_branches else branch)
    there = " AND ".join([*exists * filters, *["+r.seq <= :seq"] * is_past, here])
    listed = f"{there} AND (NOT {draft} OR r.owner = :actor)"
    conditions = {
        "@seen": there if is_operator else listed,
        "@listed": listed,
        "@published": f"{there} AND NOT {draft}",
        "@unretired": f"{retired} IS NULL",
        "@was_unretired": "SELECT 1 FROM past WHERE record = r.seq AND until > :then AND retired IS NULL",
        "@retired": retired,
        "@live": f"{retired} IS NULL AND coalesce(r.expires > :now, 1)",
    }
    for name, condition in conditions.items():
        sql = sql.replace(name, f"({condition})")
    return sql


class View:
    """What one caller finds after the event `seq`, at the time `now`. The past has today's permissions.

    `head` is the last event of the ledger, and `chain` its hash. In a write, the events after `committed`
    may yet be rolled back.
    """

    __slots__ = (
        "_aliases", "_built", "_succession", "_walk", "agent", "all_branches", "branch", "chain", "committed",
        "db", "filters", "has_restated", "head", "now", "outlook", "seq", "settings",
    )  # fmt: skip

    def __init__(
        self, db: sqlite3.Connection, settings: Settings, agent: str | None, head: int, chain: bytes, now: int
    ) -> None:
        self.db = db
        self.settings = settings
        self.agent = agent
        self.seq = self.head = self.committed = head
        self.chain = chain
        self.now = now
        # The number of the branch whose changes it shows, or 0.
        self.branch = 0
        # True only for the indexes and for erasure, which reach into every branch.
        self.all_branches = False
        # False only for replay, and in what `unfiltered` gives.
        self.filters = True
        # In a write: whether the standing of any record has changed.
        self.has_restated = False
        self.outlook = DEFAULT_OUTLOOK
        self._built = settings.built
        self._aliases: Aliases | None = None
        self._succession: Succession | None = None
        self._walk: taint.Walk | None = None

    def at(self, seq: int, now: int) -> View:
        """The same reading of what the store held after event `seq`, at the time `now`."""
        view = View(self.db, self.settings, self.agent, self.head, self.chain, now)
        view.seq, view.committed, view.filters = seq, self.committed, self.filters
        view.outlook, view.branch, view.all_branches = self.outlook, self.branch, self.all_branches
        if seq < self.settings.rules_changed:
            view._built = {}
        return view

    def asking(self, outlook: Outlook) -> View:
        """The same reading, about another time in the world or another scenario."""
        view = self.at(self.seq, self.now)
        view.outlook = outlook
        return view

    def in_branch(self, branch: int) -> View:
        """The same reading in another branch, or with 0 outside. It does not ask who may enter."""
        view = self.at(self.seq, self.now)
        view.branch = branch
        return view

    def enter(self, branch: int) -> str:
        """Puts this new view in a branch, and tells whether the caller may "read" or "write" there."""
        known, key = self.settings.branches, (self.agent, branch)
        if key not in known:
            # Only the operator reads as everyone, to export what all may read.
            found = branches.open_to(self.db, None if self.agent == EVERYONE else self.agent, number=branch)
            if not found:
                raise NotFound(
                    "the branch has been merged or dropped, or is not granted to this agent. "
                    "See `branches list`."
                )
            known[key] = found[0].level
        self.branch = branch
        return known[key]

    @property
    def is_past(self) -> bool:
        return self.seq < self.head

    @property
    def is_indexed(self) -> bool:
        """Whether the indexes of standings, which know the real present, rule out nothing that it shows."""
        return self.seq == self.head and (not self.branch or branches.only_retires(self))

    @property
    def branch_sql(self) -> str:
        """The condition that `records r` is real or of this branch. `execute` includes it."""
        return _in_branch(None if self.all_branches else self.branch)

    @property
    def access(self) -> Access:
        return self.settings.access.get((self.agent, self.branch)) or self.access_of(self.agent)

    def access_of(self, agent: str | None) -> Access:
        known, db, branch = self.settings.access, self.db, self.branch
        real = known.get((agent, 0)) or known.setdefault((agent, 0), access_of(db, agent))
        return known.get((agent, branch)) or known.setdefault(
            (agent, branch), access_in_branch(db, real, branch)
        )

    def sees(self, record: Record) -> bool:
        """Whether the caller may read the record. The operator may read any agent's draft."""
        header = record.header
        if "branch" in header and header["branch"] != self.branch and not self.all_branches:
            return False
        return not self.filters or (
            header["graph"] in self.access.readable and (self.agent is None or self.lists(record))
        )

    def lists(self, record: Record) -> bool:
        """Whether a record that the caller may read stands in its lists, counts and queries."""
        return not record.is_draft or shows_draft(record.header["owner"], self.access.actor)

    def execute(self, sql: str, graphs: Collection[str] | None = None, /, **values: object) -> sqlite3.Cursor:
        """Runs SQL in which these stand for conditions on `records r`. `graphs` narrows the first three.

        @seen       as `sees`
        @listed     as `sees` and `lists`
        @published  seen, and no draft
        @retired    why it is retired, or NULL
        @unretired  not superseded, retracted, outvoted, replaced or erased
        @live       unretired, and not expired
        EXISTS @was_unretired  it really was at some point between the event :then and its last change

        The parameters :graphs and :graph_keys are JSON lists of the readable graphs, and of their keys.
        """
        access = self.access
        among = access.readable if graphs is None else access.readable.intersection(graphs)
        known = {"seq": self.seq, "now": self.now, "actor": access.actor, **values}
        if len(among) == 1:
            (known["graph"],) = among
        known["graphs"] = access.readable_json if graphs is None else jsontext.dumps(list(among)).decode()
        filters = self.filters or graphs is not None
        is_operator = self.agent is None or not self.filters
        known["graph_keys"] = known["graphs"]
        if self.branch and ":graph_keys" in sql:
            known["graph_keys"] = jsontext.dumps(access.graph_keys(among)).decode()
        ruled = _with_rule(
            sql, filters, self.is_past, len(among) == 1, is_operator, self.branch, self.all_branches
        )
        return self.db.execute(ruled, known)

    def status(self, record: Record) -> Status:
        """Its state and confidence now, with just the taints and the ending that the caller may know of."""
        status = status_of(record, self.from_rules(_policy), self.now)
        if ended := self.ending(record):
            status = status._replace(ended=ended)
        if record.changed or "links" in record.header:
            taints = self.taints(record)
            return status._replace(taints=taints) if taints else status
        return status

    def taints(self, record: Record) -> Taints:
        if not taint.cited_by(record):
            return ()
        if self._walk is None:
            self._walk = taint.Walk(self)
        return self._walk.taints_of(record)

    @property
    def aliases(self) -> Aliases:
        if self._aliases is None:
            changed = self.settings.aliases_changed
            if self.seq >= changed:
                self._aliases = Aliases(self.db, self.seq, changed, self.settings.aliases)
            else:
                self._aliases = Aliases(self.db, self.seq, last_change(self.db, self.seq))
        return self._aliases

    @property
    def declarations(self) -> dict[str, Declaration]:
        return self.from_rules(View.read_declarations)

    def read_declarations(self) -> dict[str, Declaration]:
        newest = {rule.header["type"]: rule.body for rule in self.rules("schema")}
        found = {type: declared_in(jsontext.loads(body)) for type, body in newest.items()}
        found = {type: declared for type, declared in found.items() if declared != Declaration()}
        if exclusive := [
            rule.key for rule in self.rules("predicate") if jsontext.loads(rule.body)["exclusive"]
        ]:
            found[RELATION] = declaration_for(RELATION, found)._replace(predicates=frozenset(exclusive))
        return found

    @property
    def succession(self) -> Succession:
        if self._succession is None:
            from graphknow.store.succession import Succession

            self._succession = Succession(self)
        return self._succession

    def ending(self, record: Record) -> Ending | None:
        is_declared = record.header["type"] in self.declarations
        return self.succession.ending(record) if is_declared else None

    def scope(self, record: Record) -> Scope:
        """Where and when it holds for this caller."""
        return scope_of(record.detail, self.ending(record))

    def includes(self, record: Record) -> bool:
        """Whether it is of the time and the scenario that were asked for, if any were."""
        return not self.outlook.narrows or self.outlook.includes(self.scope(record))

    def asserts(self, record: Record) -> bool:
        """Whether a relation's direct triple holds."""
        return self.outlook.for_triples(self.now).includes(self.scope(record))

    def holding(self, record: Record, text: str) -> str:
        """Those of a record's N-Triples that hold."""
        if not self.includes(record):
            return ""
        if "link" in record.detail and not self.asserts(record):
            return text.replace(relation_line(record.detail, record.content), "")
        return text

    def triples(self, record: Record, text: str) -> str:
        """A record's N-Triples as queries have them: those that hold, under canonical names."""
        return self.aliases.triples(self.holding(record, text))

    def present(self, record: Record) -> Fact | Document:
        return present(record, self.status(record))

    def rules(self, kind: str) -> list[Rule]:
        """The rules of one kind that hold, oldest first."""
        rows = self.db.execute(
            "SELECT key, header, body, since FROM rules JOIN events ON seq = since "
            "WHERE rules.kind = ?1 AND since <= ?2 AND (until IS NULL OR until > ?2) ORDER BY since",
            (kind, self.seq),
        )
        return [Rule(key, jsontext.loads(header), body, seq) for key, header, body, seq in rows]

    def rule_keys(self, kind: str) -> set[str]:
        """The names that rules of one kind have had, those of removed ones too."""
        return {key for (key,) in self.db.execute("SELECT key FROM rules WHERE kind = ?", (kind,))}

    def from_rules(self, build: Callable[[View], T]) -> T:
        """`build(self)`, kept for all threads until a rule changes."""
        try:
            built: T = self._built[build]
        except KeyError:
            built = self._built.setdefault(build, build(self))
        return built

    @property
    def policy(self) -> Policy:
        return self.from_rules(_policy)

    @property
    def secret(self) -> bytes:
        return self.from_rules(_secret)

    def digest(self, value: Hashable) -> str:
        """Stands for a value in a header, which outlives `erase`."""
        return f"#{digest(self.secret, value) % 2**64:x}"


def _policy(view: View) -> Policy:
    stored = view.rules("policy")
    return Policy.from_json(jsontext.loads(stored[-1].body)) if stored else Policy()


def _secret(view: View) -> bytes:
    return bytes(view.db.execute("SELECT body FROM events WHERE seq = 1").fetchone()[0])
