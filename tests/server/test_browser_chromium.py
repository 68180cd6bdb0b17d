"""The fact browser in a real Chromium."""

import csv
import re

import pytest
from browsing import (
    FORECAST,
    MARKED_PAGES,
    MARKUP,
    ORDER,
    SCRIPT_IRI,
    SOURCE,
    address,
    marked,
    note,
    plant_markup,
)
from chromium import settle, tab
from playwright.sync_api import expect
from serving import served

import graphknow
from graphknow.server.browser import PAGES, overview

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("markup")
    with graphknow.open(folder / "kg") as kg:
        plant_markup(kg, folder)
        with served(kg) as server:
            yield server


def test_from_search_to_a_fact_to_its_lineage_to_a_query(chromium, site):
    with tab(chromium, site) as page:
        assert "token" not in page.url
        page.keyboard.press("/")
        page.keyboard.type("heatwave")
        page.keyboard.press("Enter")
        page.get_by_role("link", name=marked("heatwave"), exact=True).click()

        expect(page.locator("main h1")).to_have_text(marked("heatwave"))
        assert page.title() == f"{marked('heatwave')} · graphknow"
        expect(page.locator(".payload")).to_contain_text(SCRIPT_IRI)
        expect(page.get_by_role("link", name=SCRIPT_IRI)).to_have_count(0)
        expect(page.get_by_role("img", name="Confidence went from 0.50 to 0.60")).to_be_visible()
        page.get_by_role("link", name="Lineage and impact").click()

        expect(page.locator("main h1")).to_have_text("Lineage and impact")
        expect(page.locator(".node")).to_have_count(5)
        page.locator(".node.deprecated").click()
        expect(page.locator(".chosen")).to_contain_text(SOURCE)
        expect(page.locator(".node.lit")).to_have_count(4)
        page.get_by_role("link", name="Query its lineage").click()

        sources = page.locator(".answer tbody td:first-child")
        expect(sources).to_have_text([SOURCE, SCRIPT_IRI])
        page.get_by_role("link", name="Edit a copy").click()
        page.get_by_label("Query").press("Control+Enter")
        expect(sources).to_have_text([SOURCE, SCRIPT_IRI])
        page.get_by_label("Query").fill(f"SELECT ?title {{ <{ORDER}> gk:payload/:title ?title }}")
        page.keyboard.press("Control+Enter")
        expect(sources).to_have_text([marked("fans")])
        expect(page.get_by_label("Query")).to_be_focused()
        with page.expect_download() as download:
            page.get_by_label("Download CSV").click()
        lines = download.value.path().read_text("utf-8-sig").splitlines()
        assert list(csv.reader(lines)) == [["title"], [marked("fans")]]

        page.reload()
        expect(sources).to_have_text([marked("fans")])
        page.go_back()
        expect(sources).to_have_text([SOURCE, SCRIPT_IRI])


def test_every_page_fits_a_phone_and_shows_markup_as_text(chromium, site):
    assert {each.partition("?")[0] for each in MARKED_PAGES} == PAGES.keys()
    with tab(chromium, site, viewport={"width": 360, "height": 700}) as page:
        for each in MARKED_PAGES:
            page.goto(each)
            settle(page)
            assert page.evaluate("document.documentElement.scrollWidth") == 360, each
            assert page.locator("main img, main script").count() == 0, each
            assert page.evaluate("window.ran") is None, each


def test_the_theme_follows_the_system_until_it_is_chosen(chromium, site):
    def is_dark():
        return (
            int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 99
        )

    with tab(chromium, site, color_scheme="dark") as page:
        assert is_dark()
        page.get_by_label("Signed in as operator").press("Enter")
        page.get_by_role("button", name="Light or dark").press("Enter")
        page.reload()
        settle(page)
        assert not is_dark()


def test_signing_in_and_out_and_a_revoked_token(chromium, kg):
    kg.as_agent("bob").add(note("iri://fact/hidden"), "private")
    kg.add(note("iri://fact/open"))
    token = kg.tokens.create("ann")
    with served(kg) as server, tab(chromium, server, "/search", expected="401") as page:

        def sign_in(text):
            page.get_by_label("Link or token").fill(text)
            page.keyboard.press("Enter")

        sign_in("gk_wrong…")
        expect(page.get_by_role("alert")).to_contain_text("The token is not known")
        sign_in(server.sign_in_link)
        expect(page.locator(".record")).to_have_count(2)
        page.get_by_label("Signed in as operator").click()
        page.get_by_role("button", name="Sign out").click()
        assert page.evaluate("localStorage.length") == page.locator(".record").count() == 0
        sign_in(f" {token.secret} ")
        expect(page.locator(".title")).to_have_text(["iri://fact/open"])
        page.get_by_role("link", name="Overview").click()
        expect(page.locator(".feed")).to_be_visible()
        kg.tokens.revoke(token.id)
        expect(page.get_by_role("alert")).to_contain_text("The token was revoked")
        assert "iri://fact" not in page.content()


def test_the_overview_follows_the_store_and_tells_when_the_server_is_gone(chromium, kg, monkeypatch):
    monkeypatch.setattr(overview, "CHECKED_UNASKED", 0)
    running = served(kg)
    with tab(chromium, running.__enter__(), expected="ERR_CONNECTION") as page:
        try:
            expect(page.locator(".counts")).to_contain_text("There is nothing to read yet")
            kg.add(note(SOURCE, payload={"text": MARKUP}))
            expect(page.locator(".feed li").first).to_contain_text(MARKUP)
            expect(page.locator(".tiles a").first).to_have_text("1 live fact")
            page.reload()
            page.get_by_role("button", name="Check now").click()
            expect(page.locator(".health")).to_contain_text("on 1 fact")
        finally:
            running.__exit__(None, None, None)
        expect(page.locator("[data-feed-state]")).to_have_text("reconnecting")
        page.get_by_role("link", name="Registry").click()
        expect(page.get_by_role("alert")).to_contain_text("Check that graphknow serve is running")


def test_a_graph_of_500_nodes_by_mouse_and_keyboard(chromium, kg):
    kg.add_many(note(f"iri://n/{n}/", *[f"iri://n/{(n - 1) // 8}/"] * (n > 0)) for n in range(500))
    with served(kg) as server, tab(chromium, server) as page:
        page.goto(address("/lineage", id="iri://n/0/"))
        expect(page.locator(".node")).to_have_count(500)
        canvas, start, chosen = (page.locator(name) for name in (".canvas", ".node.start", ".chosen"))
        canvas.scroll_into_view_if_needed()
        expect(start).to_be_in_viewport()
        before = start.bounding_box()
        assert before["width"] > 150

        page.mouse.move(before["x"] + 9, before["y"] + 9)
        page.mouse.down()
        page.mouse.move(before["x"] + 109, before["y"] + 9, steps=2)
        page.mouse.up()
        assert start.bounding_box()["x"] == pytest.approx(before["x"] + 100, abs=1)
        expect(chosen).to_be_hidden()

        page.get_by_role("button", name="Fit").click()
        whole, frame = page.locator("[data-box]").bounding_box(), canvas.bounding_box()
        assert whole["width"] <= frame["width"] and whole["height"] <= frame["height"]

        page.get_by_label("Find a node").fill("n/499/")
        page.keyboard.press("Enter")
        expect(chosen).to_contain_text("3 steps away")
        expect(page.locator(".node.lit")).to_have_count(4)
        expect(page.locator(".node.current")).to_be_in_viewport()
        for _ in page.locator(".tools button").all():
            page.keyboard.press("Tab")
        for key, reached in [("Tab", 499), ("ArrowLeft", 62), ("ArrowLeft", 7), ("Home", 0)]:
            page.keyboard.press(key)
            expect(chosen).to_contain_text(f"iri://n/{reached}/")
        page.keyboard.press("Enter")
        expect(page.locator("main h1")).to_have_text("iri://n/0/")


def test_a_second_click_opens_a_node_and_filters_offer_the_names_in_use(chromium, site):
    with tab(chromium, site) as page:
        page.goto(address("/node", id=FORECAST))
        page.get_by_text("Its triples, and what links to it").click()
        expect(page.locator("[data-opens]")).to_contain_text("prov:wasDerivedFrom")
        page.locator(".node.deprecated").dblclick()
        expect(page.locator("main h1")).to_have_text(marked("weather"))
        page.get_by_role("link", name="Search", exact=True).click()
        page.get_by_label("Type").fill("Plan")
        expect(page.locator("#type-options option")).to_have_count(3)
        page.keyboard.press("Enter")
        expect(page.locator(".title")).to_have_text([marked("plan")])
        assert page.url.endswith("/search?type=Plan")
