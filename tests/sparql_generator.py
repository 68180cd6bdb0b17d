"""Seeded stores and queries, on which the columns must answer as bare Oxigraph does.

For a long run: python tests/sparql_generator.py FIRST_SEED SECONDS
"""

import random
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import pyoxigraph as ox

import graphknow
from graphknow.model.context import FIELD, PREFIXES, XSD
from graphknow.model.record_rdf import record_text
from graphknow.sparql.columns import Columns, Declined
from graphknow.sparql.parser import parse
from graphknow.store import records

AGENTS = ("ann", "bob")
GRAPHS = ("graph:facts", "graph:team", "graph:agent/ann", "graph:agent/bob")
NODES = [f"entity:n{number}" for number in range(5)]
INTEGERS = ["0", "1", "01", "2", "-3", "7", "120", "9007199254740993"]
DECIMALS = ["0.0", "1.0", "1.50", "-2.5", "0.1", "119.19"]
DOUBLES = ["0e0", "-0e0", "1e0", "2.5e0", "-0.5e0", "0.1e0", "7e3"]
STRINGS = ['""', '"a"', '"ab"', '"Ab c"', '"12"', '"1.5"', '"é😀b"', r'"q\"\\ .\n"', '"en"', '"2027-01-02"']
TAGGED = ['"a"@en', '"ab"@en', '"a"@de', '"b c"@en-gb', '""@en']
INSTANTS = [
    f'"2027-01-0{text}"^^xsd:dateTime' for text in ("1T00:00:00Z", "1T00:00:00+00:00", "4T12:30:05.250Z")
]
DATES = ['"2027-01-02"^^xsd:date', '"1999-12-31"^^xsd:date']
OTHERS = ["true", "false", '"x"^^<urn:type>', '"y z"^^<urn:type>', '"x"^^xsd:anyURI']
NUMBERS = INTEGERS + DECIMALS + DOUBLES
ANY = NUMBERS + STRINGS + TAGGED + INSTANTS + DATES + OTHERS + NODES
VALUES = {
    ":count": INTEGERS,
    ":price": DECIMALS,
    ":amount": NUMBERS,
    ":name": STRINGS,
    ":label": STRINGS[:4] + TAGGED,
    ":at": INSTANTS,
    ":local": ['"2027-01-01T10:00:00"^^xsd:dateTime', '"2027-03-01T23:59:59.5"^^xsd:dateTime'],
    ":day": DATES,
    ":link": NODES,
    ":any": ANY,
}
OF_FACTS = """
gk:payload/:count gk:payload/:amount gk:payload/:name gk:subject gk:confidence gk:state a
prov:wasAttributedTo prov:wasDerivedFrom gk:tainted gk:taintedBy gk:subject/:link
"""
_UNARY = """
STR LANG DATATYPE isIRI isBlank isLiteral isNumeric STRLEN UCASE LCASE ABS CEIL FLOOR ROUND YEAR MONTH DAY
HOURS MINUTES SECONDS MD5 SHA256 xsd:string xsd:integer xsd:double xsd:decimal xsd:date xsd:dateTime - + !
"""
_BINARY = """
CONTAINS STRSTARTS STRENDS STRBEFORE STRAFTER CONCAT COALESCE sameTerm LANGMATCHES
"""
_REGEXES = ['"^a"', '"b$"', '"A.", "i"', '"[0-9]+"', r'"\\d\\.5|c"', '"^.{3}$"', r'"\\w "', '"^$", "m"']


class Clock:
    def __init__(self):
        self.now = datetime(2027, 1, 4, tzinfo=UTC)

    def __call__(self):
        return self.now


class Writer:
    """Writes facts, documents and RDF as several agents, and changes their states."""

    def __init__(self, kg, clock, chance, folder):
        self.kg, self.clock, self.chance, self.folder = kg, clock, chance, folder
        self.ids = []
        kg.graphs.grant("team", "ann", "write")

    def step(self):
        chance = self.chance
        self.clock.now += timedelta(days=chance.choice((0, 0, 1, 20)), seconds=1)
        agent = self.kg.as_agent(chance.choice(AGENTS))
        act = chance.choice(
            [self.fact] * 5 + [self.rdf] * 2 + [self.relation, self.document] + [self.change] * 3
        )
        try:
            act(agent, chance.choice((None, None, None, "team", "private")))
        except (graphknow.Invalid, graphknow.Denied, graphknow.NotFound, graphknow.Conflict):
            return

    def fact(self, agent, graph):
        chance = self.chance
        fact = {
            "fact_id": f"iri://fact/{chance.randrange(40)}",
            "semantic_type": chance.choice(("stock", "note")),
            "subject": f"n{chance.randrange(5)}",
            "confidence": chance.choice((0.3, 0.9)),
            "payload": {
                "count": chance.randrange(4),
                "amount": chance.choice((1, 2.5, None, [1, 1.0], "n/a")),
                "name": chance.choice(("a", "ab", 'q"\\ .\n\0', ["a", "a"])),
            },
            "provenance": {
                "source_fact_ids": chance.sample(self.ids, min(len(self.ids), chance.randrange(3)))
            },
        }
        fact |= chance.choice(({}, {}, {}, {"ttl": "10d"}))
        if fact["fact_id"] not in fact["provenance"]["source_fact_ids"]:
            self.ids.append(agent.add(fact, graph, draft=chance.random() < 0.2).id)

    def rdf(self, agent, graph):
        chance = self.chance
        lines = [f"@prefix {name}: <{iri}> ." for name, iri in {**PREFIXES, "": FIELD}.items()]
        for predicate in chance.choices(list(VALUES), k=25):
            value = (
                "_:b" if predicate == ":link" and chance.random() < 0.1 else chance.choice(VALUES[predicate])
            )
            lines.append(f"{chance.choice([*NODES, '_:b'])} {predicate} {value} .")
        path = self.folder / "data.ttl"
        path.write_text("\n".join(lines), encoding="utf-8")
        agent.load(path, graph, replace=bool(graph) and chance.random() < 0.4)

    def relation(self, agent, graph):
        subject, object_ = (f"n{self.chance.randrange(3)}" for _ in range(2))
        self.ids.append(agent.relate(subject, "link", object_, graph=graph).id)

    def document(self, agent, graph):
        name = f"iri://entity/n{self.chance.randrange(2)}"
        agent.put({"@id": name, "@type": "Site", "count": self.chance.randrange(3), "name": "a"}, graph)

    def change(self, agent, graph):
        if self.ids:
            id = self.chance.choice(self.ids)
            self.chance.choice(
                (agent.retract, self.kg.retract, agent.publish, lambda id: agent.feedback(id, "verified"))
            )(id)


class Queries:
    """Multiplication and division are written so that `for_oracle` can mend Oxigraph's decimals."""

    def __init__(self, chance):
        self.chance = chance
        self.fresh = 0

    def pick(self, *options):
        """Calls one of the options. A pair gives an option with its weight."""
        pairs = [each if isinstance(each, tuple) else (1, each) for each in options]
        return self.chance.choices([call for _, call in pairs], [weight for weight, _ in pairs])[0]()

    def variable(self):
        return self.chance.choice(("?s", "?x", "?x", "?x", "?y", "?y", "?t"))

    def new(self):
        self.fresh += 1
        return f"?v{self.fresh}"

    def triple(self):
        choice = self.chance.choice
        predicate = choice(list(VALUES))
        return self.pick(
            (10, lambda: f"?s {predicate} {choice(('?x', '?y'))} ."),
            (3, lambda: f"?s {choice(OF_FACTS.split())} {choice(('?x', '?y'))} ."),
            (2, lambda: f"?t {predicate} {choice(('?x', '?y'))} ."),
            (
                2,
                lambda: (
                    f"?s {choice((':link', '^:link', ':link/:link', '^gk:subject', '^(:link/:any)'))} ?t ."
                ),
            ),
            lambda: f"?s {predicate} {choice(VALUES[predicate])} .",
            lambda: f"{choice([*NODES, '[]', '?x'])} {predicate} ?x .",
            lambda: f"?s ?p {choice(('?x', choice(ANY)))} .",
        )

    def group(self, depth, plain=False, nested=False):
        def inner():
            return self.group(depth - 1, plain, nested=True)

        def values():
            rows = (
                f"({self.chance.choice([*NODES, 'UNDEF'])} {self.chance.choice([*ANY, 'UNDEF'])})"
                for _ in range(4)
            )
            return f"VALUES (?s {self.chance.choice(('?y', self.new()))}) {{ {' '.join(rows)} }}"

        options = [(3, self.triple), (3, lambda: f"FILTER({self.condition(2)})")]
        if depth:
            options.append(lambda: f"{inner()} UNION {inner()}")
        if depth and not plain:
            options += [
                (2, lambda: f"OPTIONAL {inner()}"),
                lambda: f"MINUS {inner()}",
                lambda: (
                    f"GRAPH {self.chance.choice(('?g', '?g', '<graph:facts>', '<graph:team>'))} {inner()}"
                ),
                lambda: f"BIND({self.expression(2)} AS {self.new()})",
                lambda: f"{{ SELECT DISTINCT ?s ?x {inner()} }}",
                lambda: f"{{ SELECT ?s (COUNT(*) AS ?y) {inner()} GROUP BY ?s }}",
                values,
            ]
        # Bare Oxigraph is no oracle for a nested group: it lets EXISTS see variables from outside.
        if depth and not nested:
            negation = self.chance.choice(("", "NOT "))
            options.append((2, lambda: f"FILTER {negation}EXISTS {self.group(depth - 1, plain=True)}"))
        parts = [self.triple(), *(self.pick(*options) for _ in range(self.chance.choice((0, 0, 1, 1, 2, 3))))]
        return f"{{ {' '.join(parts)} }}"

    def condition(self, depth):
        choice = self.chance.choice

        def operand():
            return self.expression(depth - 1)

        return self.pick(
            (5, lambda: f"({operand()} {choice(('=', '!=', '!=', '<', '>', '<=', '>='))} {operand()})"),
            lambda: f"({self.condition(depth - 1)} {choice(('&&', '||'))} {self.condition(depth - 1)})",
            lambda: f"(!{self.condition(depth - 1)})",
            lambda: f"BOUND({self.variable()})",
            lambda: f"({operand()} {choice(('IN', 'NOT IN'))} ({operand()}, {choice(ANY)}))",
            lambda: f"REGEX({operand()}, {choice(_REGEXES)})",
            operand,
        )

    def expression(self, depth):
        choice = self.chance.choice

        def operand():
            return self.expression(depth - 1)

        if depth <= 0:
            return self.pick((4, self.variable), lambda: choice(ANY), lambda: choice(NUMBERS))
        return self.pick(
            (3, operand),
            (6, lambda: f"({choice(_UNARY.split())}({operand()}))"),
            (
                3,
                lambda: (
                    f"{choice(_BINARY.split())}({operand()}, {choice((operand(), choice(STRINGS + TAGGED)))})"
                ),
            ),
            (2, lambda: f"({operand()} {choice('+-')} {operand()})"),
            (2, lambda: f"«{operand()}¦{choice('*/')}¦{operand()}»"),
            lambda: f"FLOOR({self.variable()} / {choice(('2', '7'))})",
            lambda: f"IF({self.condition(depth - 1)}, {operand()}, {operand()})",
            lambda: f"SUBSTR({operand()}, {choice(('0', '2', '-1, 3', '2, 1', '?y', '1, ?y'))})",
            lambda: f"REPLACE({operand()}, {choice(_REGEXES[:2] + _REGEXES[3:4])}, '-')",
            (2, lambda: self.condition(depth - 1)),
        )

    def query(self):
        """Its text, and whether equal numbers of different types may stand in for each other."""
        choice, chance = self.chance.choice, self.chance
        dataset = choice([""] * 8 + ["FROM <graph:team> FROM <graph:facts> FROM NAMED <graph:agent/ann>"])
        where = f"{dataset} {self.group(choice((0, 1, 1, 2)))}"
        shape = chance.random()
        if shape < 0.05:
            return f"ASK {where}", False
        if shape < 0.25:
            return f"SELECT {choice(('', 'DISTINCT'))} * {where}", False
        if shape < 0.6:
            return (
                f"SELECT {choice(('', 'DISTINCT'))} ?x ({self.expression(choice((1, 2)))} AS ?e) {where}",
                False,
            )
        if shape < 0.72:
            order = " ".join(f"{choice(('ASC', 'DESC'))}({name})" for name in ("?x", "?y"))
            return (
                f"SELECT ?x ?y {where} ORDER BY {order} {choice(('', 'LIMIT 3', 'LIMIT 4 OFFSET 2'))}",
                True,
            )
        function = choice(("COUNT", "SUM", "AVG", "MIN", "MAX"))
        # Where an expression fails, Oxigraph's COUNT is unbound. SPARQL counts the other rows.
        argument = self.expression(0 if function == "COUNT" else choice((0, 0, 1)))
        call = f"{function}({choice(('', '', 'DISTINCT '))}{argument})"
        key = choice(("", "?s", "?y", "?s ?g", "(STR(?y) AS ?k)"))
        grouping = f"GROUP BY {key} {choice(('', '', 'HAVING (COUNT(*) > 1)'))}" if key else ""
        selected = "?k" if "AS" in key else key
        return f"SELECT {selected} ({call} AS ?e) (COUNT(*) AS ?n) {where} {grouping}", function[0] == "M"


def _operators(text, write):
    while "»" in text:
        end = text.index("»")
        start = text.rindex("«", 0, end)
        text = text[:start] + write(*text[start + 1 : end].split("¦")) + text[end + 1 :]
    return text


def for_columns(text):
    return _operators(text, "({} {} {})".format)


def for_oracle(text):
    return _operators(text, "COALESCE({0} {1} {2}, <urn:exact>({0}, '{1}', {2}))".format)


def _exact(left, operator, right):
    exact = (XSD + "integer", XSD + "decimal")
    if not all(isinstance(each, ox.Literal) and each.datatype.value in exact for each in (left, right)):
        return None
    x, y = Fraction(left.value), Fraction(right.value)
    if operator.value == "/" and not y:
        return None
    units = int((x * y if operator.value == "*" else x / y) * 10**18)
    whole, fraction = divmod(abs(units), 10**18)
    return ox.Literal(f"{'-' * (units < 0)}{whole}.{fraction:018}", datatype=ox.NamedNode(exact[1]))


def oracle(handle, history, query):
    """Bare Oxigraph, with just the triples that the caller should see."""
    store = ox.Store()
    default, named = graphs_of(query)
    with handle._caller.read() as view:
        for record in records.after(view, 0):
            status, graph = view.status(record), record.header["graph"]
            if view.lists(record) and (not status.reason or (history and record.header["kind"] != "rdf")):
                places = [ox.DefaultGraph()] * (default is None or graph in default)
                places += [ox.NamedNode(graph)] * (named is None or graph in named)
                triples = ox.parse(record_text(record, status), ox.RdfFormat.N_TRIPLES)
                store.extend(ox.Quad(*each.triple, place) for each in triples for place in places)
    return store


def graphs_of(query):
    if not (query.default_graphs or query.named_graphs):
        return None, None
    return tuple(tuple(graph.value for graph in each) for each in (query.default_graphs, query.named_graphs))


def _comparable(solutions, by_value):
    def cell(term):
        datatype = term.datatype.value.removeprefix(XSD) if isinstance(term, ox.Literal) else None
        if by_value and datatype in ("integer", "decimal", "double"):
            return f"{float(term.value) + 0:.12g}"
        # The order of a sum of doubles changes its last digits.
        return f"{float(term.value):.12g} as a double" if datatype == "double" else str(term)

    return [tuple(map(cell, solution)) for solution in solutions]


def compare(seed, folder, rounds=4, queries=40):
    """Counts the outcomes. Raises AssertionError at the first difference."""
    chance, clock, outcomes = random.Random(seed), Clock(), Counter()
    with graphknow.open(folder / f"kg-{seed}", clock=clock) as kg:
        writer, times, generator = Writer(kg, clock, chance, folder), [], Queries(chance)
        columns = Columns(kg._caller.engine.ledger)
        writer.rdf(kg, None)
        for _ in range(rounds):
            for _ in range(chance.choice((2, 8, 20))):
                writer.step()
                times.append(clock.now)
            clock.now += timedelta(days=chance.choice((0, 15, 40)))
            if chance.random() < 0.3:
                columns = Columns(kg._caller.engine.ledger)
            for _ in range(4):
                handle = chance.choice((kg, *map(kg.as_agent, AGENTS)))
                handle = handle.at(chance.choice(times)) if chance.random() < 0.3 else handle
                history, stores = chance.random() < 0.3, {}
                for _ in range(queries // 4):
                    outcomes[_compare(columns, handle, history, stores, *generator.query(), seed)] += 1
    return outcomes


def _compare(columns, handle, history, stores, text, by_value, seed):
    query = parse(for_columns(text))
    graphs, context = graphs_of(query), f"seed {seed}: {for_columns(text)}"
    try:
        answer = columns.answer(handle._caller.read, query, history, *graphs)
    except Declined as reason:
        assert "DuckDB" not in str(reason) and "built" not in str(reason), f"{context}\n{reason}"
        return f"declined: {reason}"
    if graphs not in stores:
        stores[graphs] = oracle(handle, history, query)
    expected = stores[graphs].query(
        for_oracle(text),
        prefixes={**PREFIXES, "": FIELD},
        custom_functions={ox.NamedNode("urn:exact"): _exact},
        default_graph=ox.DefaultGraph(),
        named_graphs=list(stores[graphs].named_graphs()),
    )
    if isinstance(answer, bool):
        assert answer == bool(expected), context
        return "same"
    assert answer.variables == [variable.value for variable in expected.variables], context
    got, want = _comparable(answer.solutions, by_value), _comparable(expected, by_value)
    extra, missing = Counter(got) - Counter(want), Counter(want) - Counter(got)
    assert not extra and not missing, f"{context}\nextra {list(extra)[:3]}\nmissing {list(missing)[:3]}"
    assert got == want or "ORDER BY" not in text, f"{context}\n{got[:8]}\n{want[:8]}"
    return "same" if got else "same, empty"


if __name__ == "__main__":
    from graphknow.sparql.columns import source

    seed, end, total = int(sys.argv[1]), time.monotonic() + float(sys.argv[2]), Counter()
    while time.monotonic() < end:
        # A short tail makes many files, layers and merges.
        source.TAIL_RECORDS = (1000, 2, 10)[seed % 3]
        with tempfile.TemporaryDirectory() as folder:
            try:
                total += compare(seed, Path(folder))
            except AssertionError as difference:
                total["DIFFERENT"] += 1
                print(str(difference).replace(XSD, ""), end="\n\n", flush=True)
        seed += 1
    print(
        *(f"{count:8,} {outcome}" for outcome, count in total.most_common()), f"Next seed: {seed}", sep="\n"
    )
