"""For the tests of the fact browser: a store with markup in every text field, and a reader of HTML."""

from html.parser import HTMLParser
from urllib.parse import urlencode

from graphknow.model.iri import entity_iri

MARKUP = (
    """"'></textarea></title></svg><img src=x onerror=window.ran=1><script>window.ran=1</script>{{7*7}}"""
)
SCRIPT_IRI = "javascript:window.ran=1"
SOURCE, FORECAST, ORDER, RIVAL = (f"iri://fact/{name}" for name in ("source", "forecast", "order", "rival"))
# What an IRI may hold of markup.
ODD_ID, PLAN, WEB = "iri://fact/a'b&amp;c=%3Cb%3E#d", "iri://plan/1", "https://example.org/a?b=1&c='"


def marked(word):
    return f"{word} {MARKUP}"


def note(id, *sources, **more):
    provenance = {"source_fact_ids": list(sources)}
    return {"fact_id": id, "semantic_type": "note", "payload": {"text": id}, "provenance": provenance, **more}


def plant_markup(kg, folder):
    ann, bob, kind = kg.as_agent(marked("ann")), kg.as_agent(marked("bob")), marked("kind")
    kg.agents.add(marked("ann"), description=marked("about"))
    kg.schemas.add(kind, {"type": "object", "x-exclusive": [marked("units")]})
    kg.templates.add(text=f"# {marked('purpose')}\n# @param x text {MARKUP}\nSELECT ?x {{}}", name="odd")

    kg.prefixes.add("javascript", "javascript:")

    def fact(id, word, *sources, subject=None):
        return {
            "fact_id": id,
            "semantic_type": kind,
            "subject": marked(subject or word),
            "payload": {
                "title": marked(word),
                marked("units"): marked(word),
                marked(word): 1,
                "nested": [{MARKUP: [MARKUP, 1, None]}],
                "link": {"@id": SCRIPT_IRI},
                "web": {"@id": WEB},
            },
            "provenance": {"source_fact_ids": list(sources), "source_kind": MARKUP},
            "context": {"scenario": MARKUP, "geo_scope": [MARKUP], "assumptions": [MARKUP]},
            "tags": [MARKUP],
        }

    ann.add(fact(SOURCE, "weather"))
    ann.add(fact(FORECAST, "heatwave", SOURCE, SCRIPT_IRI))
    bob.add(fact(ORDER, "fans", FORECAST))
    bob.add(fact(RIVAL, "frost", subject="heatwave"))
    bob.add(fact(ODD_ID, "odd", ORDER), marked("team"))
    bob.relate(marked("fans"), marked("cools"), MARKUP, literal=True)
    bob.feedback(FORECAST, "verified", note=MARKUP, evidence=SCRIPT_IRI)
    bob.shares.create(ODD_ID, to=marked("ann"), fields=[marked("units")])
    ann.get(ODD_ID)
    ann.put({"@id": PLAN, "@type": "Plan", "name": marked("plan"), MARKUP: MARKUP})
    ann.intend(PLAN, MARKUP)
    ann.retract(SOURCE, MARKUP)
    bob.relate(marked("fans"), marked("near"), marked("frost"), valid_from="2020-01-01")
    kg.predicates.add(marked("near"), inverse="by")
    bob.entities.merge(marked("fan"), into=marked("fans"), note=MARKUP)
    ann.branch("plan").add(fact("iri://fact/planned", "planned"))
    label = f"<{WEB}> <http://www.w3.org/2000/01/rdf-schema#label> '''{marked('label')}'''@en ."
    (folder / "marked.ttl").write_text(label)
    kg.load(folder / "marked.ttl", "loaded", public=True)


def address(path, **fields):
    return f"{path}?{urlencode(fields)}" if fields else path


# Each page and part, as it shows the markup.
MARKED_PAGES = [
    *("/", "/health", "/log", "/search", "/conflicts", "/sharing", "/registry"),
    address("/search", q=marked("label"), tag=MARKUP, where=f"{MARKUP}={MARKUP}"),
    address("/search", q="label"),
    *(address("/node", id=id) for id in (FORECAST, SOURCE, ODD_ID, PLAN, WEB, SCRIPT_IRI, marked("fans"))),
    address("/node", id="agent:ann"),
    *("/duplicates", "/branches", address("/branches", name="plan")),
    address("/why", subject=marked("frost"), predicate="by", object=f"<{entity_iri(marked('fans'))}>"),
    address("/act", do="retract", id=FORECAST),
    address("/act", do="entities.merge", names=marked("fans"), into=marked("frost")),
    address("/lineage", id=FORECAST, follow=1),
    address("/query", sparql=f"SELECT * {{ ?s ?p ?o }} # {MARKUP}"),
    address("/query", sparql=MARKUP),
    address("/query", template="odd", **{"p.x": MARKUP}),
]


class Html(HTMLParser):
    """`elements` has the tag and attributes of each, and `text` all that is shown."""

    def __init__(self, source):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(source)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append(data)

    def values(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]

    def count(self, css_class):
        return sum(css_class in classes.split() for classes in self.values("class"))
