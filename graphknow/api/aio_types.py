"""What `kg.aio` has, for editors and type checkers. Made by tests/aio_types.py."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any, Generic, ParamSpec, TypeVar

from graphknow.api import KnowledgeGraph
from graphknow.model.times import Moment

P = ParamSpec("P")
R = TypeVar("R")


def _awaited(method: Callable[P, R]) -> Callable[P, Coroutine[Any, Any, R]]:
    raise NotImplementedError


class _Called(Generic[P, R]):
    async def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        raise NotImplementedError


class _Agents:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.add = _awaited(kg.agents.add)
        self.list = _awaited(kg.agents.list)


class _Branches:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.create = _awaited(kg.branches.create)
        self.diff = _awaited(kg.branches.diff)
        self.drop = _awaited(kg.branches.drop)
        self.get = _awaited(kg.branches.get)
        self.grant = _awaited(kg.branches.grant)
        self.list = _awaited(kg.branches.list)
        self.merge = _awaited(kg.branches.merge)
        self.revoke = _awaited(kg.branches.revoke)


class _Conflicts:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.get = _awaited(kg.conflicts.get)
        self.list = _awaited(kg.conflicts.list)
        self.reopen = _awaited(kg.conflicts.reopen)
        self.resolve = _awaited(kg.conflicts.resolve)
        self.rivals = _awaited(kg.conflicts.rivals)


class _Contexts:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.add = _awaited(kg.contexts.add)
        self.list = _awaited(kg.contexts.list)
        self.remove = _awaited(kg.contexts.remove)


class _Entities:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.accept = _awaited(kg.entities.accept)
        self.get = _awaited(kg.entities.get)
        self.merge = _awaited(kg.entities.merge)
        self.proposals = _awaited(kg.entities.proposals)
        self.similar = _awaited(kg.entities.similar)
        self.split = _awaited(kg.entities.split)


class _Graphs:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.drop = _awaited(kg.graphs.drop)
        self.grant = _awaited(kg.graphs.grant)
        self.list = _awaited(kg.graphs.list)
        self.revoke = _awaited(kg.graphs.revoke)


class _Intents(_Called[P, R]):
    def __init__(self, kg: KnowledgeGraph, call: Callable[P, R]) -> None:
        self.release = _awaited(kg.intents.release)
        self.renew = _awaited(kg.intents.renew)


class _Policy:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.get = _awaited(kg.policy.get)
        self.set = _awaited(kg.policy.set)


class _Predicates:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.add = _awaited(kg.predicates.add)
        self.list = _awaited(kg.predicates.list)
        self.remove = _awaited(kg.predicates.remove)


class _Prefixes:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.add = _awaited(kg.prefixes.add)
        self.list = _awaited(kg.prefixes.list)
        self.remove = _awaited(kg.prefixes.remove)


class _Registry:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.by_namespace = _awaited(kg.registry.by_namespace)
        self.by_type = _awaited(kg.registry.by_type)
        self.duplicates = _awaited(kg.registry.duplicates)
        self.is_valid_namespace = _awaited(kg.registry.is_valid_namespace)
        self.namespaces = _awaited(kg.registry.namespaces)
        self.register = _awaited(kg.registry.register)
        self.resolve = _awaited(kg.registry.resolve)
        self.unregister = _awaited(kg.registry.unregister)


class _Rules:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.add = _awaited(kg.rules.add)
        self.inferred = _awaited(kg.rules.inferred)
        self.list = _awaited(kg.rules.list)
        self.remove = _awaited(kg.rules.remove)


class _Schemas:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.add = _awaited(kg.schemas.add)
        self.list = _awaited(kg.schemas.list)
        self.remove = _awaited(kg.schemas.remove)


class _Semantic:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.disable = _awaited(kg.semantic.disable)
        self.enable = _awaited(kg.semantic.enable)
        self.status = _awaited(kg.semantic.status)
        self.update = _awaited(kg.semantic.update)


class _Shapes:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.add = _awaited(kg.shapes.add)
        self.list = _awaited(kg.shapes.list)
        self.remove = _awaited(kg.shapes.remove)


class _Shares:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.audit = _awaited(kg.shares.audit)
        self.create = _awaited(kg.shares.create)
        self.list = _awaited(kg.shares.list)
        self.resolve = _awaited(kg.shares.resolve)
        self.revoke = _awaited(kg.shares.revoke)


class _Sparql:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.bind = _awaited(kg.sparql.bind)
        self.head = _awaited(kg.sparql.head)
        self.mixed_scenarios = _awaited(kg.sparql.mixed_scenarios)
        self.serialize = _awaited(kg.sparql.serialize)


class _Subscriptions:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.dismiss = _awaited(kg.subscriptions.dismiss)
        self.list = _awaited(kg.subscriptions.list)
        self.remove = _awaited(kg.subscriptions.remove)
        self.retry = _awaited(kg.subscriptions.retry)
        self.set_aside = _awaited(kg.subscriptions.set_aside)


class _Templates:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.add = _awaited(kg.templates.add)
        self.bind = _awaited(kg.templates.bind)
        self.get = _awaited(kg.templates.get)
        self.list = _awaited(kg.templates.list)
        self.remove = _awaited(kg.templates.remove)
        self.run = _awaited(kg.templates.run)


class _Tokens:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.create = _awaited(kg.tokens.create)
        self.identify = _awaited(kg.tokens.identify)
        self.list = _awaited(kg.tokens.list)
        self.revoke = _awaited(kg.tokens.revoke)


class _Vault:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.export = _awaited(kg.vault.export)
        self.load = _awaited(kg.vault.load)


class Aio:
    def __init__(self, kg: KnowledgeGraph) -> None:
        self.agent = kg.agent
        self.agents = _Agents(kg)
        self.branches = _Branches(kg)
        self.conflicts = _Conflicts(kg)
        self.contexts = _Contexts(kg)
        self.entities = _Entities(kg)
        self.graphs = _Graphs(kg)
        self.intents = _Intents(kg, kg.intents.__call__)
        self.policy = _Policy(kg)
        self.predicates = _Predicates(kg)
        self.prefixes = _Prefixes(kg)
        self.registry = _Registry(kg)
        self.rules = _Rules(kg)
        self.schemas = _Schemas(kg)
        self.semantic = _Semantic(kg)
        self.shapes = _Shapes(kg)
        self.shares = _Shares(kg)
        self.sparql = _Sparql(kg)
        self.subscriptions = _Subscriptions(kg)
        self.templates = _Templates(kg)
        self.tokens = _Tokens(kg)
        self.vault = _Vault(kg)
        self.about = _awaited(kg.about)
        self.add = _awaited(kg.add)
        self.add_many = _awaited(kg.add_many)
        self.add_messages = _awaited(kg.add_messages)
        self.add_table = _awaited(kg.add_table)
        self.add_text = _awaited(kg.add_text)
        self.backup = _awaited(kg.backup)
        self.believe = _awaited(kg.believe)
        self.calibrate = _awaited(kg.calibrate)
        self.check = _awaited(kg.check)
        self.close = _awaited(kg.close)
        self.count = _awaited(kg.count)
        self.describe = _awaited(kg.describe)
        self.duplicates = _awaited(kg.duplicates)
        self.erase = _awaited(kg.erase)
        self.explain = _awaited(kg.explain)
        self.export = _awaited(kg.export)
        self.feedback = _awaited(kg.feedback)
        self.find = _awaited(kg.find)
        self.forget = _awaited(kg.forget)
        self.frame = _awaited(kg.frame)
        self.get = _awaited(kg.get)
        self.health = _awaited(kg.health)
        self.history = _awaited(kg.history)
        self.impact = _awaited(kg.impact)
        self.intend = _awaited(kg.intend)
        self.lineage = _awaited(kg.lineage)
        self.load = _awaited(kg.load)
        self.log = _awaited(kg.log)
        self.merge_duplicates = _awaited(kg.merge_duplicates)
        self.now = _awaited(kg.now)
        self.plan = _awaited(kg.plan)
        self.prune = _awaited(kg.prune)
        self.publish = _awaited(kg.publish)
        self.put = _awaited(kg.put)
        self.put_many = _awaited(kg.put_many)
        self.query = _awaited(kg.query)
        self.reaffirm = _awaited(kg.reaffirm)
        self.recall = _awaited(kg.recall)
        self.refresh = _awaited(kg.refresh)
        self.relate = _awaited(kg.relate)
        self.retract = _awaited(kg.retract)
        self.review = _awaited(kg.review)
        self.run = _awaited(kg.run)
        self.search = _awaited(kg.search)
        self.stats = _awaited(kg.stats)
        self.subscribe = _awaited(kg.subscribe)
        self.table = _awaited(kg.table)
        self.to_rdflib = _awaited(kg.to_rdflib)
        self.update = _awaited(kg.update)
        self.validate = _awaited(kg.validate)
        self.whoami = _awaited(kg.whoami)
        self.why = _awaited(kg.why)
        self.why_empty = _awaited(kg.why_empty)

    def as_agent(self, name: str) -> Aio:
        raise NotImplementedError

    async def at(self, time: Moment) -> Aio:
        raise NotImplementedError

    async def branch(self, name: str, *, create: bool = True) -> Aio:
        raise NotImplementedError
