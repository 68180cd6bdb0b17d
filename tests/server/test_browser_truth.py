"""In Chromium: each page shows what is true, and keeps what its reader chose or typed."""

import re
import threading
from contextlib import contextmanager

import pytest
from browsing import FORECAST, ORDER, SOURCE, address, note
from chromium import settle, tab
from claims import EXCLUSIVE, limit, remark
from playwright.sync_api import expect
from serving import served

pytestmark = pytest.mark.slow

PHONE = {"width": 360, "height": 700}


@pytest.fixture
def browse(chromium, kg):
    """Opens a path as the operator."""

    @contextmanager
    def opened(path, **options):
        with (
            served(kg) as server,
            tab(chromium, server, f"{path}#token={server.secret()}", **options) as page,
        ):
            yield page

    return opened


def set_in_menu(page, label, value):
    page.get_by_label("Signed in as").press("Enter")
    page.get_by_label(label).fill(value)
    page.keyboard.press("Enter")
    settle(page)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def test_the_moments_around_a_change_can_be_reached(kg, clock, browse):
    clock.advance(milliseconds=100)
    kg.as_agent("ann").add_many([note(SOURCE), note(ORDER, SOURCE)])
    clock.advance(milliseconds=100)
    kg.as_agent("ann").retract(SOURCE, "The sensor was broken")
    clock.advance(hours=3)
    with browse(address("/node", id=ORDER)) as page:
        tainted, retraction = page.locator(".heading .tainted"), page.locator(".timeline .records-retired")
        shown = retraction.locator("time").inner_text()
        set_in_menu(page, "as of", shown)
        expect(tainted).to_be_visible()
        link(retraction, "before").click()
        expect(tainted).to_have_count(0)
        expect(page.locator("main h1")).to_have_text(ORDER)

        page.goto(address("/log", until=shown))
        link(retraction, "after").press("Enter")
        expect(page.locator("main .notice.bad")).to_contain_text(
            f"ann did that at {shown}: “The sensor was broken”"
        )


def test_a_relative_time_is_resolved_once_and_kept_by_every_page(kg, clock, browse):
    kg.as_agent("ann").add(note(SOURCE))
    clock.advance(minutes=150)
    with browse("/", expected="404") as page:
        set_in_menu(page, "as of", "2h")
        clock.advance(days=1)
        page.reload()
        expect(page.locator("main > .notice")).to_contain_text("as of 2027-01-04T12:30:00Z")
        link(page, "SPARQL").click()
        page.get_by_role("link", name="facts_by_agent").click()
        page.locator("[name='p.agent']").fill(" ann ")
        page.locator("[name='p.since']").fill("1h")
        page.keyboard.press("Enter")
        expect(page.locator(".answer h2")).to_have_text("1 row")
        page.goto(address("/lineage", id="urn:none", as_of="2h"))
        link(page, "overview").click()
        expect(page.locator("main > .notice")).to_contain_text("as of 2027-01-05T12:30:00Z")


def test_the_menu_sets_the_time_of_validity(kg, browse):
    kg.add(limit(1, fact_id=SOURCE, valid_from="2020-01-01", valid_to="2020-12-31"))
    kg.add(limit(2, fact_id=ORDER, valid_from="2021-01-01"))
    with browse(address("/node", id=ORDER), viewport=PHONE) as page:
        set_in_menu(page, "what held at", "2020-06-01")
        expect(page.locator("main")).to_contain_text("It does not hold at 2020-06-01")
        link(page, "Search").click()
        expect(page.locator(".record .line")).to_have_text(["limit: 1"])
        link(page, "SPARQL").click()
        page.get_by_label("Query").fill("SELECT ?limit { ?fact gk:payload/:limit ?limit }")
        page.keyboard.press("Control+Enter")
        expect(page.locator(".answer td")).to_have_text(["1"])
        link(page, "Drop this time").click()
        expect(page.locator(".answer h2")).to_have_text("2 rows")


def test_the_menu_sets_the_branch(kg, browse):
    kg.add_many([note(SOURCE), note(ORDER, SOURCE)])
    plan = kg.as_agent("ann").branch("plan")
    plan.add(note(FORECAST))
    kg.branch("ann/plan").retract(SOURCE)
    with browse("/search", viewport=PHONE) as page:
        page.get_by_label("Signed in as").click()
        page.get_by_label("Show the branch").select_option("ann/plan")
        page.get_by_role("button", name="Go").click()
        expect(page.locator(".title")).to_have_text([FORECAST, ORDER])
        link(page, "Overview").click()
        link(page, "1 deprecated").click()
        expect(page.locator(".title")).to_have_text([SOURCE])
        link(page, "SPARQL").click()
        page.get_by_label("Query").fill(f"ASK {{ <{FORECAST}> ?p ?o }}")
        page.keyboard.press("Control+Enter")
        expect(page.locator(".answer td")).to_have_text("true")
        link(page, "Leave the branch").press("Enter")
        expect(page.locator(".answer td")).to_have_text("false")
        kg.branches.drop("ann/plan")
        page.go_back()
        expect(page.get_by_role("alert")).to_contain_text("There is no open branch")
        assert kg.branches.list() == []


def test_a_conflict_shows_what_will_decide_it(kg, browse):
    kg.schemas.add("rate", EXCLUSIVE)
    kg.add_many([limit(100, "ann", "official"), limit("100", "bob", fact_id=ORDER)])
    kg.as_agent("bob").add(remark(supports=[ORDER], provenance={"source_kind": "official"}), "private")
    with browse("/conflicts") as page:
        expect(page.locator(".claim")).to_have_text(["100", '"100"'])
        expect(page.locator(".ahead .claim")).to_have_text("100")
        (decided,) = kg.conflicts.resolve()
        expect(page.locator("dd.total-part")).to_have_text([f"{s.score.total:.3f}" for s in decided.sides])
        card = page.locator(".conflict")
        expect(card).to_contain_text(f"leads by {decided.lead:.3f}, and needs 0.05")
        expect(card).to_contain_text(f"authority × {decided.weights['authority']}")
        link(page, "Log").click()
        expect(page.locator(".records-added .line").filter(has_text="limit")).to_have_text(
            ['limit: "100"', "limit: 100"]
        )


def test_health_leads_to_every_offender_and_a_duplicate_to_its_original(kg, browse):
    kg.add_many(note(f"urn:n:{n:02}", "urn:gone") for n in range(60))
    kg.add_many(note(f"urn:copy:{n}", payload={"text": "urn:n:07"}) for n in range(4))
    with browse("/health") as page:
        page.locator("li", has_text="missing sources").get_by_role("link", name="List 60 offenders").click()
        expect(page.locator(".record")).to_have_count(50)
        link(page, "Next").press("Enter")
        expect(page.locator(".record")).to_have_count(10)
        link(page, "Full report").click()
        link(page, "List 4 offenders").first.click()
        expect(page.locator(".record").first).to_contain_text("It repeats urn:n:07")
        page.locator(".title").first.click()
        expect(page.locator(".notice.warning")).to_contain_text("It repeats urn:n:07")


def test_search_pages_under_a_writer_and_filters_on_several_fields(kg, clock, browse):
    kg.add_many(note(f"urn:n:{n}", payload={"text": f"item {n}", "n": n, "odd": n % 2}) for n in range(71))
    kg.retract("urn:n:70")
    with browse("/search?history=0") as page:
        titles, status = page.locator(".title"), page.locator("main [role=status]")
        expect(status).to_contain_text("70 results")
        clock.advance(seconds=1)
        kg.add_many(note(f"urn:new:{n}") for n in range(5))
        link(page, "Next").click()
        expect(titles).to_have_text([f"item {n}" for n in range(19, -1, -1)])
        page.get_by_text("More filters").press("Enter")
        page.get_by_label("Field", exact=True).fill("n>65")
        page.keyboard.press("Enter")
        page.get_by_label("And field").fill("odd=1")
        page.keyboard.press("Enter")
        expect(titles).to_have_text(["item 69", "item 67"])
        page.goto("/search?where=n=70")
        expect(page.locator(".empty")).to_contain_text('Tick "Deprecated too" to see them')


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1280, "height": 720}], ids=["phone", "desktop"])
def test_the_graph_counts_finds_and_remembers(kg, browse, viewport):
    sources = [f"urn:s:{n}" for n in range(45)]
    kg.add_many(note(id, payload={"text": "word " * 99 + f"needle{id[6:]}x"}) for id in sources)
    kg.add_many([note(FORECAST, *sources), note(ORDER, FORECAST)])
    with browse(address("/node", id=FORECAST), viewport=viewport) as page:
        expect(page.locator("main")).to_contain_text("at least 45 sources and 1 dependent")
        expect(page.locator(f".node[data-id='{ORDER}']")).to_have_count(1)
        link(page, "Explore").click()
        expect(page.locator("main h1")).to_have_text("Lineage and impact")
        finder, current, card = (
            page.get_by_label("Find a node"),
            page.locator(".current"),
            page.locator(".chosen"),
        )
        finder.fill("step away")
        expect(page.locator("[data-found]")).to_have_text("0 found")
        finder.fill("NEEDLE44x")
        finder.press("Enter")
        expect(card).to_contain_text("urn:s:44")
        node = current.bounding_box()
        assert node["y"] + node["height"] <= card.bounding_box()["y"]
        current.click()
        expect(page.locator(".heading .iri")).to_have_text("urn:s:44")
        page.go_back()
        expect(current).to_have_attribute("data-id", "urn:s:44")


def test_the_overview_follows_time_too(kg, clock, browse):
    kg.add(note(SOURCE, ttl="1h"))
    for version in range(2):
        kg.put({"@id": "urn:plan", "@type": "Plan", "v": version})
    with browse("/") as page:
        expect(page.locator(".health")).to_contain_text("on 1 fact")
        clock.advance(hours=2)
        expect(page.locator(".tiles a").first).to_have_text("0 live facts")
        expect(page.locator(".health")).to_contain_text("on 0 facts")
        link(page, "2 deprecated").click()
        expect(page.locator(".record")).to_have_count(2)


def test_the_query_page_keeps_what_was_typed_and_points_at_a_mistake(kg, browse):
    kg.relate("acme", "staff", 250, literal=True)
    with browse("/query?template=relation_facts", viewport=PHONE) as page:
        editor, rows = page.get_by_label("Query"), page.locator(".answer h2")
        page.locator("[name='p.value']").fill("250")
        link(page, "Edit a copy").click()
        expect(editor).to_have_value(re.compile("250"))
        page.go_back()
        page.locator("[name='p.subject']").fill("acme")
        expect(page.locator("[name='p.value']")).to_have_value("250")
        page.keyboard.press("Enter")
        expect(rows).to_have_text("1 row")

        link(page, "Your own query").click()
        typed = "SELECT * {\n  ?s :staff ?n\n  FILTER (?n == 5)\n" + "  ?s ?p ?o .\n" * 30 + "}"
        editor.fill(typed)
        link(page, "Log").click()
        expect(page.locator("main h1")).to_have_text("Log")
        link(page, "SPARQL").click()
        expect(editor).to_have_value(typed)
        page.get_by_role("button", name="Run").click()
        mistake = page.get_by_role("alert")
        expect(mistake).to_contain_text(re.compile("line 3, column 15.*Write = for =="))
        expect(mistake).to_be_in_viewport(ratio=1)
        expect(page.locator(".lines .failing")).to_have_text("3")


def test_a_bad_value_leaves_the_page_and_a_time_filter_the_active_shares(kg, clock, browse):
    ann = kg.as_agent("ann")
    ann.add(note(SOURCE), "private")
    ann.shares.create(SOURCE, to="bob", ttl="9d")
    clock.advance(days=1)
    with browse(address("/sharing", since="1h", iri=f" {SOURCE} ")) as page:
        expect(page.locator("main")).to_contain_text("1 active share")
        set_in_menu(page, "as of", "soon")
        expect(page.get_by_role("alert")).to_contain_text("as_of: 'soon' is not")
        expect(page.get_by_label("as of")).to_be_focused()
        expect(page.get_by_label("as of")).to_have_value("soon")
        expect(page.locator("main")).to_contain_text("1 active share")
        page.goto(address("/lineage", id=f" {SOURCE} ", depth="many"))
        expect(page.get_by_label("Steps")).to_have_value("many")
        expect(page.locator(".node")).to_have_count(1)


def test_what_a_revoked_token_has_read_leaves_the_screen_for_good(chromium, kg):
    kg.add(note(SOURCE))
    token = kg.tokens.create("ann")
    with served(kg) as server, tab(chromium, server, f"/query#token={token.secret}", "401") as page:
        page.get_by_label("Query").fill(f"DESCRIBE <{SOURCE}>")
        link(page, "Search").click()
        page.locator(".title").click()
        expect(page.locator("main h1")).to_have_text(SOURCE)
        kg.tokens.revoke(token.id)
        expect(page.get_by_role("alert")).to_contain_text("The token was revoked")
        page.go_back()
        expect(page.get_by_label("Link or token")).to_be_visible()
        assert SOURCE not in page.content() and page.evaluate("sessionStorage.length") == 0


@pytest.mark.parametrize("by", ["mouse", "keyboard"])
def test_every_list_is_reached_on_a_phone_beside_a_writer(kg, clock, browse, by):
    done = threading.Event()

    def write():
        while not done.wait(0.05):
            kg.add(note(f"urn:n:{clock.advance(seconds=1):%H%M%S}"))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        with browse("/", viewport=PHONE) as page:
            for name in page.locator(".top nav a").all_inner_texts():
                choice = link(page.locator(".top nav"), name)
                choice.click() if by == "mouse" else choice.press("Enter")
                expect(choice).to_have_attribute("aria-current", "page")
                settle(page)
                expect(page.locator("main [role=alert]")).to_have_count(0)
                assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], name
    finally:
        done.set()
        writer.join()
