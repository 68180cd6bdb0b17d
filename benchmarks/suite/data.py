"""A store of mixed and awkward data that grows. Each hundred records hold the same blend."""

import json
import os
import random
import shutil
from itertools import count

import harness
from harness import fact_id

import graphknow
from graphknow.features.facts.add import relation

AGENTS = 1000
WORKER = "agent-1"
HOT = "hot-subject"
CHAIN = range(20, 30)
RDF_GRAPH = "graph:catalogue"
SMALL_GRAPH = "graph:small"
_NEW = "fresh"
_BATCH = 10_000
_CHINESE = "仓库 库存 需求 预测 季度 增长 供应商 延迟 订单 运输 成本 风险 质量 检验 客户 价格 合同 港口"
_ENGLISH = "stock demand supplier delay order freight cost risk quality audit price contract port"


def _nested(chance, depth):
    level = {"name": chance.choice(_ENGLISH.split()), "readings": [chance.randrange(999) for _ in range(3)]}
    return {**level, "part": _nested(chance, depth - 1)} if depth else level


def large_payload(number, rows):
    chance = random.Random(number)
    lines = [{"line": n, "note": " ".join(chance.choices(_ENGLISH.split(), k=8))} for n in range(rows)]
    return {"tree": _nested(chance, 20), "lines": lines}


def chinese(number):
    return "".join(random.Random(number).choices(_CHINESE.split(), k=30)) + f"。批次{number}"


def fact(number):
    """The fact of this number, whose last two digits choose its kind."""
    plain, kind = harness.fact(number), number % 100

    def typed(name, payload, **fields):
        return {**plain, "semantic_type": name, "payload": payload, **fields}

    if number % 500 == 0:
        return typed("assembly", large_payload(number, 1000 if number % 50_000 == 0 else 20))
    if 0 < kind < 10:
        return typed("note", {"标题": f"报告{number}", "text": chinese(number)})
    if 10 <= kind < 20:
        return {**plain, "subject": HOT}
    if kind in CHAIN and number > CHAIN.start:
        previous = number - (91 if kind == CHAIN.start else 1)
        return {**plain, "provenance": {**plain["provenance"], "source_fact_ids": [fact_id(previous)]}}
    if 30 <= kind < 35:
        return {**plain, "ttl": "1d" if kind == 30 else "36500d"}
    if 35 <= kind < 40:
        return typed("limit", {"limit": 10 + (number % 300 == 39)}, subject=f"api-{number // 100}")
    if 40 <= kind < 43:
        fields = {"fact_id": fact_id(number), "producer": WORKER}
        return relation(f"supplier-{number // 100}", "supplies", f"part-{number}", False, fields)
    return plain


def document(name, revision=0):
    steps = [{"title": word, "done": False} for word in _ENGLISH.split()[:3]]
    return {"@id": f"iri://task/{name}", "@type": "Task", "revision": revision, "steps": steps}


def turtle(names):
    return "".join(
        f'<iri://product/{name}> a <urn:example:Product> ; <urn:example:code> "{name}" ;\n'
        f'  <http://www.w3.org/2000/01/rdf-schema#label> "Product {name}" .\n'
        for name in names
    )


class World:
    """The store, and what the operations need to make their arguments."""

    def __init__(self, folder):
        self.folder, self.size = folder, 0
        self.kg = graphknow.open(folder / "store")
        self.worker = self.kg.as_agent(WORKER)
        self._numbers = count()
        self._chance = random.Random(1)
        self.kg.schemas.add("limit", {"type": "object", "x-exclusive": ["limit"]})
        self.kg.load(self.file(turtle(["first"]), ".ttl"), RDF_GRAPH, public=True)
        self.worker.add_many([self.new_fact() for _ in range(10)], SMALL_GRAPH)
        for number in range(AGENTS):
            self.kg.as_agent(f"agent-{number}").add(self.new_fact(), "private")

    def grow(self, size):
        for first in range(self.size, size, _BATCH):
            self._add(range(first, min(first + _BATCH, size)))
        if not self.size:
            # Timing leaves a calibration behind, which `believe` and conflicts read. So all sizes have one.
            self.kg.calibrate()
        self.size = size
        self.settle()

    def _add(self, numbers):
        self.kg.add_many(fact(n) for n in numbers if not 43 <= n % 100 < 47)
        self.kg.put_many(document(n) for n in numbers if 43 <= n % 100 < 45)
        self.kg.load(self.file(turtle(numbers[::20]), ".ttl"), RDF_GRAPH)
        for number in numbers:
            owner = f"agent-{number // 200 % AGENTS}"
            if number % 200 == 45:
                secrets = [{"number": number, "line": line} for line in range(4)]
                self.kg.as_agent(owner).add_many(secrets, "private", type="secret")
            elif number % 500 == 50:
                self.kg.as_agent(owner).feedback(fact_id(number), "applied")
            elif number % 1000 == 51:
                self.kg.retract(fact_id(number))

    def tidy(self):
        """Removes what timing left behind, which would lengthen the lists at the next size."""
        kg = self.kg
        for part, key in (
            (kg.shapes, "name"),
            (kg.contexts, "url"),
            (kg.rules, "name"),
            (kg.predicates, "iri"),
            (self.worker.subscriptions, "name"),
        ):
            for each in part.list():
                part.remove(getattr(each, key))
        for type in {schema.type for schema in kg.schemas.list() if _NEW in schema.type}:
            kg.schemas.remove(type)
        for template in kg.templates.list():
            if template.name.startswith(_NEW):
                kg.templates.remove(template.name)
        for token in kg.tokens.list():
            kg.tokens.revoke(token)
        kg.policy.set({"infer": False})
        for intent in kg.intents():
            intent.release()
        self.settle()

    def settle(self):
        """Lets the graph catch up and finish compacting, as it would have in a store that grew slowly."""
        self.kg.query("ASK { ?f a gk:Fact }")
        self.kg.close()
        self.kg = graphknow.open(self.folder / "store")
        self.worker = self.kg.as_agent(WORKER)
        # Or the first timed writes would wait for the disk to catch up.
        os.sync()

    def clear_files(self):
        """Removes inputs, exports and backups, before the disk is busy with them during other timings."""
        for path in self.folder.iterdir():
            if path.name != "store":
                (shutil.rmtree if path.is_dir() else os.remove)(path)

    def name(self):
        """One that has not been used."""
        return f"{_NEW}{next(self._numbers)}"

    def number(self, kind=60):
        """That of any stored fact of one kind."""
        return self._chance.randrange(self.size // 100) * 100 + kind

    def id(self, kind=60):
        return fact_id(self.number(kind))

    def file(self, content, suffix=".json"):
        path = self.folder / (self.name() + suffix)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return path

    def new_fact(self, **fields):
        return {"semantic_type": "memo", "subject": self.name(), "payload": {"name": self.name()}, **fields}

    def added(self, *, draft=False, **fields):
        """The id of a fact that the worker has just added."""
        return self.worker.add(self.new_fact(**fields), draft=draft).id
