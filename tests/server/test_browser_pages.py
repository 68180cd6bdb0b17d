"""The pages as the server draws them."""

import csv
import re
from urllib.parse import parse_qs, urlsplit

import pytest
from browsing import (
    FORECAST,
    MARKED_PAGES,
    MARKUP,
    ODD_ID,
    ORDER,
    RIVAL,
    SCRIPT_IRI,
    SOURCE,
    WEB,
    Html,
    address,
    marked,
    note,
    plant_markup,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from serving import client_for, served

import graphknow
from graphknow.server.browser import PAGES, editor, lineage, paging, views

FIELDS = """id q type where min_confidence since graph state after depth direction as_of valid_at sparql
template iri check edit"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("markup")
    with graphknow.open(folder / "kg") as kg:
        plant_markup(kg, folder)
        with served(kg) as server:
            yield server


@pytest.fixture(scope="module")
def operator(site):
    return site.client()


@pytest.fixture
def client(kg):
    with served(kg) as server:
        yield server.client()


def view(client, path, expect=200, **fields):
    response = client.get(address(f"/view{path}", **fields))
    assert response.status_code == expect, response.text
    return Html(response.text)


def test_the_shell_holds_nothing_of_the_store_and_every_view_wants_a_token(site):
    with client_for(site.url) as stranger:
        (shell,) = {stranger.get(path).text for path in PAGES}
        policy = stranger.get("/").headers["content-security-policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        for file in Html(shell).values("href") + Html(shell).values("src"):
            assert file.startswith("/static/") and stranger.get(file).status_code == 200
        assert {stranger.get(path).status_code for path in views()} == {401}


@pytest.mark.slow
@pytest.mark.parametrize("agent", [None, marked("ann")], ids=["operator", "agent"])
def test_every_link_leads_to_a_page_on_which_markup_is_text(site, agent):
    client, waiting, seen, with_markup = site.client(agent), list(MARKED_PAGES), set(), set()
    while waiting:
        if (path := waiting.pop()) in seen:
            continue
        seen.add(path)
        response = client.get(f"/view{path}")
        page = Html(response.text)
        assert response.status_code == 200, (path, page.text)
        for tag, attributes in page.elements:
            assert tag != "script" and "onerror" not in attributes and "style" not in attributes, path
            assert attributes.get("src", "/static/").startswith("/static/"), path
        if MARKUP in page.text:
            with_markup.add(path.partition("?")[0])
        parts = [
            each for name in ("part", "opens", "suggests", "address") for each in page.values(f"data-{name}")
        ]
        links = [link for link in page.values("href") if not re.match("#main|https?://", link)]
        assert all(re.match("/(?!/)", link) for link in links), path
        # Every page is there again at every moment and in every branch, so those are only looked into.
        if "as_of=" not in path and "branch=" not in path:
            waiting += [*parts, *(link for link in links if "as_of=" not in link or path == "/log")]
    assert with_markup >= {
        *PAGES,
        "/answer",
        "/links",
        "/disputes",
        "/checks",
        "/values",
        "/neighbourhood",
        "/namesakes",
    } - {"/health", "/conflicts", "/duplicates"}


def test_only_a_web_address_leads_out_and_a_script_is_no_link(operator):
    assert WEB in view(operator, "/node", id=WEB).values("href")
    page = view(operator, "/node", id=FORECAST)
    assert SCRIPT_IRI in page.text
    assert not [link for link in page.values("href") if "javascript" in link]
    assert SCRIPT_IRI not in view(operator, "/node", id=SCRIPT_IRI).values("href")


@pytest.mark.slow
@settings(max_examples=300)
@given(
    path=st.sampled_from(sorted(views())),
    fields=st.dictionaries(
        st.sampled_from(FIELDS.split()),
        st.sampled_from(
            [FORECAST, MARKUP, "0", "2", "9" * 5000, "²", "1e999", "a=[", "private", "0001-01-01"]
        )
        | st.sampled_from(
            ["graph:registry", "lineage", "1h", "ASK {}", ":", "agent:operator", "x#gk:payload"]
        )
        | st.text(max_size=8),
        max_size=3,
    ),
)
def test_no_address_is_a_failure_of_the_server(operator, path, fields):
    assert operator.get(address(path, **fields)).status_code < 500


@pytest.mark.parametrize(
    ("path", "fields", "status", "words"),
    [
        ("/node", {}, 400, "id: it is missing"),
        ("/node", {"id": "iri://a b"}, 400, "not a valid IRI"),
        ("/node", {"id": "iri://no/thing"}, 200, "There is no fact or document iri://no/thing"),
        ("/links", {"id": "iri://no/thing"}, 200, "Search for its name"),
        ("/lineage", {"id": "iri://no/thing"}, 404, "Search the store"),
        ("/lineage", {"id": FORECAST, "depth": "x"}, 200, "depth: expected a whole number"),
        ("/", {"as_of": "soon"}, 200, "The page is shown without it"),
        ("/answer", {"as_of": "soon", "sparql": "ASK {}"}, 200, "as_of: 'soon' is not"),
        ("/checks", {"as_of": "soon"}, 400, "as_of: 'soon' is not"),
        ("/offenders", {"check": "typo"}, 400, "not one of duplicates"),
        ("/search", {"after": "urn:a b c"}, 200, "Go to the first page"),
        ("/search", {"history": "maybe"}, 200, "history: expected 1 or 0"),
        ("/query", {"template": "lineag"}, 200, "Your own query"),
        ("/search", {"type": "Pla"}, 200, "Did you mean type:Plan?"),
        ("/search", {"q": "zebra"}, 200, "Try other words"),
        ("/search", {"where": "year"}, 200, "such as year=1999"),
        ("/search", {"min_confidence": "high"}, 200, "min_confidence"),
        ("/disputes", {"status": "resolved"}, 200, "Show all"),
        ("/sharing", {"agent": "nobody"}, 200, "Drop the filters"),
        ("/registry", {"type": "Plan", "namespace": "plan"}, 200, "Choose one of them"),
        ("/answer", {"sparql": "SELEC"}, 200, "line 1"),
        ("/answer", {"sparql": "SELECT * { ?s a type:Pla }"}, 200, "Did you mean type:Plan?"),
        ("/answer", {"sparql": "INSERT DATA { <a:a> <a:b> 1 }"}, 200, "only reads"),
    ],
)
def test_empty_and_failed_pages_say_what_to_do(operator, path, fields, status, words):
    assert words in view(operator, path, status, **fields).text


def test_a_conflict_shows_each_side_with_its_scores(site, operator):
    (conflict,) = site.kg.conflicts.list(possible=False)
    page = view(operator, "/disputes", id=conflict.id)
    assert page.count("side") == 2 and FORECAST in page.text and RIVAL in page.text
    assert re.findall(r"score (\d\.\d+)", page.text) == [f"{side.score.total:.3f}" for side in conflict.sides]


def test_a_lent_fact_shows_only_what_was_lent_and_the_read_is_audited(site):
    ann, before = site.client(marked("ann")), len(site.kg.shares.audit())
    text = view(ann, "/node", id=ODD_ID).text
    assert "It is lent to you" in text and marked("units") in text and "nested" not in text
    assert len(site.kg.shares.audit()) == before + 1
    assert view(ann, "/sharing").count("shares-resolved") == before


def test_an_id_in_two_graphs_offers_both(kg, client):
    kg.as_agent("ann").add(note(SOURCE, payload={"text": "team's"}), "team")
    kg.as_agent("bob").add(note(SOURCE, payload={"text": "common"}))
    links = [link for link in view(client, "/node", id=SOURCE).values("href") if "&graph=" in link]
    titles = [re.search("<h1><bdi>(.*)</bdi>", client.get(f"/view{link}").text)[1] for link in links]
    assert [Html(title).text for title in titles] == ["common", "team's"]


def test_pages_of_results_miss_nothing_and_the_registry_has_every_scheme(kg, client):
    ids = [f"{scheme}:n/{n}/" for scheme in ("urn", "doi", "https") for n in range(40)]
    kg.add_many(map(note, ids))
    for path in ("/search", "/search?q=n", "/registry"):
        found = []
        while path:
            page = view(client, path)
            queries = (parse_qs(urlsplit(link).query) for link in page.values("href"))
            found += [query["id"][0] for query in queries if query.get("id", [""])[0] in ids]
            path = next((each["href"] for _, each in page.elements if each.get("rel") == "next"), None)
        assert sorted(found) == sorted(ids)


def test_the_past_is_kept_from_link_to_link(kg, client, clock):
    kg.add(note(SOURCE))
    clock.advance(hours=2)
    kg.retract(SOURCE)
    assert "It is retracted" in view(client, "/node", id=SOURCE).text
    page = view(client, "/node", id=SOURCE, as_of="1h")
    assert "retracted" not in page.text
    links = [link for link in page.values("href") if "as_of=2027-01-04T13:00:00Z" not in link]
    around = [
        f"/node?as_of=2027-01-04T{time}Z&id={SOURCE}" for time in ("11:59:59.999999", "12:00:00.000000")
    ]
    assert links == ["#main", f"/node?id={SOURCE}", *around]


def test_confidence_is_charted_in_time(kg, client, clock):
    kg.add(note(SOURCE))
    for days, kind in [(1, "verified"), (9, "failed")]:
        clock.advance(days=days)
        kg.as_agent("ann").feedback(SOURCE, kind)
    page = view(client, "/node", id=SOURCE)
    x, y = ([float(value.rstrip("%")) for value in page.values(name)] for name in ("cx", "cy"))
    assert 0 < x[1] - x[0] < x[2] - x[1] and x[2] < 100
    assert y[1] < y[0] and y[1] < y[2]


@pytest.mark.parametrize(
    ("fields", "nodes"), [({}, 5), ({"depth": 1}, 4), ({"direction": "lineage"}, 3), ({"id": SCRIPT_IRI}, 4)]
)
def test_the_graph_has_what_was_asked(operator, fields, nodes):
    page = view(operator, "/lineage", **{"id": FORECAST, **fields})
    assert (page.count("node"), page.count("arrow")) == (nodes, nodes - 1)


def test_a_merge_is_one_arrow(kg):
    kg.add_many(note(id, payload={"text": "same"}) for id in (SOURCE, ORDER))
    kg.merge_duplicates()
    assert [arrow.relation for arrow in lineage.drawing(kg, SOURCE, None).arrows] == ["merged"]


@pytest.mark.slow
def test_a_huge_graph_is_cut_to_the_nearest_and_says_so(kg, client):
    kg.add_many(note(f"iri://n/{n}", *[f"iri://n/{(n - 1) // 2}"] * (n > 0)) for n in range(1100))
    page = view(client, "/lineage", id="iri://n/0")
    assert page.count("node") == lineage.MOST_NODES + 1 and "Only the nearest part is drawn" in page.text
    assert "10 steps away" not in page.text
    assert re.search(
        r"at least \d+ dependents, the nearest 40 drawn", view(client, "/node", id="iri://n/0").text
    )


def test_a_huge_or_deep_payload_makes_a_small_page(kg, client):
    deep = "bottom"
    for _ in range(55):
        deep = {"in": deep}
    kg.add_many([note(SOURCE, payload={"text": "x " * 10**6}), note(ORDER, payload=deep)])
    assert "too large to lay out" in view(client, "/node", id=SOURCE).text
    for path in (address("/node", id=SOURCE), "/search", "/", "/log", address("/links", id=SOURCE)):
        assert len(client.get(f"/view{path}").text) < 200_000
    assert "bottom" in view(client, "/node", id=ORDER).text


def test_a_download_is_whole_and_runs_no_formula(operator, monkeypatch):
    monkeypatch.setattr(editor, "SHOWN_ROWS", 2)
    sparql = 'SELECT ?v { VALUES ?v { "=1+1" "@x"@en -1.5e0 "-x"^^xsd:integer "热,\\"\\n" entity:a UNDEF } }'
    assert "7 rows The first 2 are shown" in view(operator, "/answer", sparql=sparql).text
    text = operator.get(address("/view/download", sparql=sparql, format="csv")).content.decode("utf-8-sig")
    cells = [row[0] for row in csv.reader(text.splitlines(keepends=True))]
    assert cells == ["v", "'=1+1", "'@x", "-1.5", "'-x", '热,"\n', "iri://entity/a", ""]


def test_only_a_column_of_numbers_is_set_to_the_right(operator):
    sparql = 'SELECT ?mixed ?n { VALUES (?mixed ?n) { (1 UNDEF) ("x" 2) } }'
    cells = view(operator, "/answer", sparql=sparql).elements
    assert [found.get("class") for tag, found in cells if tag in ("th", "td")] == [None, "number"] * 3


def test_triples_and_truth_values_are_answers_too(operator):
    assert "answer true" in view(operator, "/answer", sparql="ASK {}").text
    sparql = "CONSTRUCT { entity:a :b 1 } {}"
    assert "1 triple" in view(operator, "/answer", sparql=sparql).text
    assert "entity:a :b 1" in operator.get(address("/view/download", sparql=sparql, format="ttl")).text
    rows = operator.get(address("/view/download", sparql=sparql, format="json")).json()["results"]["bindings"]
    assert rows[0]["object"]["value"] == "1"


def test_no_agent_passes_for_another(kg, client):
    for number, name in enumerate(["iri://entity/ann", "iri://agent/%61nn", "https://example.org/ann"]):
        kg.as_agent(name).add(note(f"iri://fact/{number}"))
    for path in ("/", "/search", "/log"):
        assert "ann" not in view(client, path).text.split()


def test_the_audit_tells_the_whole_life_of_a_share_newest_first(kg, client, clock):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    ann.add(note(SOURCE), "private")
    share = ann.shares.create(SOURCE, to="bob", reference=True)
    with client_for(str(client.base_url), kg.tokens.create("bob").secret) as borrower:
        assert "It is lent to you" in view(borrower, "/node", id=SOURCE).text
        clock.advance(minutes=1)
        ann.shares.revoke(share)
        assert "Ask agent:ann for another" in view(borrower, "/node", id=SOURCE).text
    ann.shares.create(SOURCE, to=bob.agent, ttl="1m")
    clock.advance(minutes=2)
    page = view(client, "/sharing")
    events = [name.removeprefix("shares-") for name in page.values("class") if name.startswith("shares-")]
    assert events == ["expired", "created", "denied", "revoked", "resolved", "created"]
    assert f"ann took {SOURCE} back from bob" in page.text and "0 active shares" in page.text


@pytest.mark.slow
def test_a_settled_refutation_shows_its_winner(kg, client):
    kg.as_agent("ann").add(note(SOURCE))
    kg.as_agent("bob").add(note(RIVAL, refutes=[SOURCE]))
    kg.conflicts.resolve(kg.conflicts.list()[0].id, winner=RIVAL, note=MARKUP)
    for page in (view(client, "/disputes", status="resolved"), view(client, "/node", id=SOURCE)):
        assert f"{RIVAL} won" in page.text and "Picked by operator" in page.text and MARKUP in page.text


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [
        "/search",
        "/search?q=n",
        "/log?kind=records.added",
        "/registry",
        "/disputes",
        "/sharing",
        "/offenders?check=missing_sources",
    ],
)
def test_pages_neither_repeat_nor_skip_while_agents_write(kg, client, clock, monkeypatch, path):
    monkeypatch.setattr(paging, "MOST_COUNTED", 60)
    ann, size = kg.as_agent("ann"), 25 if path == "/disputes" else 120

    def write(ids):
        ann.add_many([note(id, "urn:gone") for id in ids], "private")
        for id in ids if path == "/sharing" else ():
            ann.shares.create(id, to="bob")
        if path == "/disputes":
            ann.add_many([note(f"urn:no:{id[6:]}", refutes=[id]) for id in ids], "private")

    ids, found, address = [f"urn:n:5{n:03}" for n in range(size)], [], path
    write(ids)
    while address:
        text = client.get(f"/view{address}").text.partition("active shares")[0]
        shown = list(dict.fromkeys(re.findall(r'href="/node\?id=(urn:n:5\d+)', text)))
        found += shown
        address = next((each["href"] for _, each in Html(text).elements if each.get("rel") == "next"), "")
        address = address.replace("/conflicts", "/disputes").replace("/health", "/offenders")
        clock.advance(seconds=1)
        write([f"urn:n:1{len(found)}{n}" for n in range(3)])
        for id in shown[-2:]:
            ann.retract(id)
    assert sorted(found) == ids


def test_every_list_has_a_total(site, operator):
    kg = site.kg
    for path, total in [
        ("/search", f"{len(kg.find())} results"),
        ("/log", f"{len(kg.log())} changes"),
        ("/registry", f"{len(kg.registry.by_namespace('*'))} locations"),
        ("/sharing", f"{len(kg.shares.audit())} entries"),
        ("/disputes", f"{len(kg.conflicts.list())} conflict"),
    ]:
        assert total in view(operator, path).text


def test_a_field_that_is_given_twice_is_not_dropped_in_silence(operator):
    assert "type: it is given 2 times" in Html(operator.get("/view/search?type=a&type=b").text).text


def test_only_the_operator_is_told_where_the_store_is(site, operator):
    assert f"--layer LAYER --store {site.kg.path}" in view(operator, "/registry", type="no").text
    assert "--store STORE --agent cy" in view(site.client("cy"), "/registry", type="no").text


def test_a_server_on_a_branch_shows_it_and_says_so(kg):
    kg.branch("plan").add(note(SOURCE))
    with served(kg, branch="plan") as server:
        text = view(server.client(), "/search").text
    assert "This is the branch plan" in text and SOURCE in text and "Leave the branch" not in text


def test_a_command_that_manages_branches_is_suggested_without_one(kg):
    kg.branch("plan").add_many([{"n": n} for n in range(51)], type="row")
    with served(kg, branch="plan") as server:
        text = view(server.client(), "/branches", name="plan").text
    assert f"branches diff NAME --store {kg.path} has them all" in text


def test_a_large_record_keeps_a_number_apart_from_text_in_the_graph(kg, client):
    kg.add(note(SOURCE, payload={"a": 1, "b": "1", "long": "x" * 9000}))
    assert 'a: 1; b: "1"; long' in view(client, "/lineage", id=SOURCE).text


def test_a_node_of_loaded_rdf_is_found_with_its_description(kg, client):
    kg.load(
        text='<urn:a> <http://www.w3.org/2000/01/rdf-schema#label> "Kettle" ; '
        '<http://www.w3.org/2000/01/rdf-schema#comment> "It boils water" .',
        graph="loaded",
        format="turtle",
    )
    assert "Kettle It boils water" in view(client, "/search", q="kettle").text
