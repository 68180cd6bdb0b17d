"""The entity page and every action in Chromium: by mouse, by keyboard and on a phone, beside a writer."""

import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from browsing import address, note
from chromium import settle, tab
from playwright.sync_api import expect
from serving import served

import graphknow

pytestmark = pytest.mark.slow

WRITER = """
import itertools, select, sys, graphknow
with graphknow.open(sys.argv[1], agent="sensor") as kg:
    for number in itertools.count():
        kg.add({"value": number}, type="reading", subject="boiler")
        if not number:
            print(flush=True)
        if select.select([sys.stdin], [], [], 0.1)[0]:
            break
"""
SCREENS = {
    "mouse": {},
    "keyboard": {},
    "phone": {"viewport": {"width": 360, "height": 700}, "has_touch": True},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with graphknow.open(tmp_path_factory.mktemp("acting")) as kg, served(kg) as server:
        kg.schemas.add("quota", {"type": "object", "x-exclusive": ["limit"]})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", WRITER, kg.path], **pipes) as writer:
            assert writer.stdout.readline()
            yield server
            assert writer.poll() is None


class User:
    """Uses only the mouse, only the keys, or only a finger. `way` also keeps its records apart."""

    def __init__(self, page, way):
        self.page, self.way = page, way

    def visit(self, path, **fields):
        self.page.goto(address(path, **fields))
        self.look()

    def look(self):
        settle(self.page)
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url

    def reach(self, target):
        target.wait_for()
        for _ in range(200):
            if target.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {target}")

    def use(self, target):
        if self.way == "keyboard":
            self.reach(target)
            self.page.keyboard.press("Enter")
        elif self.way == "phone":
            # A quicker tap near the last one is a double tap, whose second half the page ignores.
            self.page.wait_for_timeout(500)
            target.tap()
        else:
            target.click()
        self.look()

    def follow(self, name, within="main"):
        self.use(self.page.locator(within).get_by_role("link", name=name, exact=True).first)

    def type(self, label, text):
        field = self.page.get_by_label(label)
        self.reach(field) if self.way == "keyboard" else field.click()
        self.page.keyboard.type(text)

    def confirm(self, preview, remark):
        expect(self.page.locator("main")).to_contain_text(preview)
        if remark:
            self.type("Note", remark)
        self.use(self.page.locator(".confirm button"))
        expect(self.page.get_by_role("status")).to_contain_text("It is done")
        self.follow("Continue")


@pytest.fixture(scope="module", params=SCREENS)
def user(request, chromium, site):
    with tab(chromium, site, **SCREENS[request.param]) as page:
        yield User(page, request.param)


def chain(kg, name):
    a, b, c = (f"iri://{name}/{letter}" for letter in "abc")
    kg.as_agent("ann").add_many([note(a), note(b, a), note(c, b)])
    return a, b, c


def last_note(kg, iri):
    return kg.history(iri)[-1].text


def test_feedback_retract_and_reaffirm(site, user):
    kg, (a, b, c) = site.kg, chain(site.kg, user.way)
    user.visit("/node", id=a)
    user.follow("Give feedback…")
    user.follow("Challenged")
    user.confirm("It would taint nothing", "doubt")
    assert kg.get(a).confidence < 0.5 and last_note(kg, a) == "doubt"
    user.follow("Retract…")
    user.confirm("It would taint 2 records", "wrong")
    expect(user.page.locator("main .notice.bad")).to_contain_text("wrong")
    assert kg.get(c).tainted
    user.visit("/node", id=b)
    user.follow("Reaffirm…")
    user.confirm(c, "holds")
    assert not kg.get(c).tainted and last_note(kg, b) == "holds"


def test_settle_and_reopen_a_conflict(site, user):
    kg, subject = site.kg, f"{user.way}-api"
    for agent, limit, kind in (("ann", 100, "official"), ("bob", 50, "experience")):
        fact = {"semantic_type": "quota", "subject": subject, "payload": {"limit": limit}}
        kg.as_agent(agent).add(
            fact | {"fact_id": f"iri://{subject}/{agent}", "provenance": {"source_kind": kind}}
        )
    kg.add(note(f"iri://{subject}/plan", f"iri://{subject}/ann"))
    (conflict,) = kg.conflicts.list(subject=subject)
    user.visit("/conflicts", id=conflict.id)
    user.follow("Let this side win…", ".side:not(.ahead)")
    user.confirm("It would taint 1 record", "measured")
    assert kg.conflicts.get(conflict.id).winner == f"iri://{subject}/bob"
    user.follow("Reopen…")
    user.confirm("outvoted", "hasty")
    assert not kg.get(f"iri://{subject}/plan").tainted
    user.follow("Settle by the scores…")
    user.confirm("It would taint nothing", "official")
    decided = kg.conflicts.get(conflict.id)
    assert (decided.winner, decided.note) == (f"iri://{subject}/ann", "official")


def test_explore_merge_and_split_an_entity(site, user):
    kg, page, way = site.kg, user.page, user.way
    firm, other, port, land = (f"{way}-{name}" for name in ("firm", "maker", "port", "land"))
    kg.relate(firm, "supplies", port)
    kg.relate(port, "lies_in", land)
    kg.relate(other, "ceo", f"{way}-ada", valid_from="2019-05-01")
    user.visit("/node", id=firm)
    nodes, closed = page.locator("entity-graph .node"), page.locator(".node.closed")
    expect(nodes).to_have_count(2)
    if way == "keyboard":
        user.reach(nodes.first)
        page.keyboard.press("ArrowRight")
    user.use(closed)
    expect(nodes).to_have_count(3)
    expect(page.locator(".node.current")).to_be_focused()
    expect(page.locator(".chosen")).to_contain_text(f"{port} lies_in → {land}")
    user.use(page.locator(".node.current"))
    expect(page.locator("main h1")).to_have_text(port)
    page.go_back()
    expect(page.locator("main h1")).to_have_text(firm)
    expect(nodes).to_have_count(3)

    user.type("Another name", other)
    user.use(page.get_by_role("button", name="Merge…"))
    user.confirm(f"{other} into {firm}", "one firm")
    expect(page.locator(".values")).to_contain_text(f"{way}-ada")
    expect(page.locator(".periods")).to_contain_text("from 2019-05-01")
    user.follow("Split it off…")
    user.confirm(f"{other} from {firm}", "two firms")
    assert not kg.entities.get(firm).aliases and last_note(kg, other) == "two firms"


def test_ask_why_a_link_is_inferred(site, user):
    kg, page, child, parent = site.kg, user.page, f"{user.way}-child", f"{user.way}-parent"
    kg.predicates.add("parent", inverse="child")
    fact = kg.relate(child, "parent", parent)
    user.visit("/node", id=parent)
    expect(page.locator(".label .inferred")).to_contain_text("child")
    user.use(page.get_by_text("1 link is inferred"))
    user.follow("inferred: why?", ".inferences")
    expect(page.locator(".proof").first).to_contain_text("inverse")
    user.use(page.locator(".proof a").first)
    expect(page.locator(".heading")).to_contain_text(fact.id)


def test_merge_duplicates_and_a_proposed_name(site, user):
    kg, way = site.kg, user.way
    first, second = (f"iri://{way}/copy-{number}" for number in (1, 2))
    kg.add_many(note(id, payload={"text": way}) for id in (first, second))
    kg.as_agent("ann").entities.merge(f"{way}-tokio", into=f"{way}-edo")
    user.visit("/branches")
    user.follow("Duplicates", "header")
    user.follow("Keep this one…", f".copy:has-text('{second}')")
    user.confirm("superseded", "sent twice")
    assert kg.get(first).replaced_by == second and last_note(kg, first) == "sent twice"
    user.follow("Merge…", ".record:has-text('Proposed by ann')")
    user.confirm(f"{way}-tokio into {way}-edo", "renamed")
    assert kg.entities.get(f"{way}-edo").aliases


def test_review_merge_and_drop_a_branch(site, user):
    kg, (a, b, c) = site.kg, chain(site.kg, f"{user.way}-plan")
    kg.as_agent("ann").branch("bold").retract(a)
    kg.as_agent("ann").branch("mild").retract(b)
    user.visit("/branches")
    user.follow("bold")
    expect(user.page.locator("main h2")).to_have_text(["Retires 1 record", "Taints 2 records"])
    user.follow("Drop…")
    user.confirm("It would taint nothing", None)
    user.follow("mild")
    user.follow("Merge…")
    user.confirm("It would taint 1 record", "agreed")
    expect(user.page.locator("main")).to_contain_text("No branch is open")
    assert not kg.get(a).reason and kg.get(b).reason == "retracted" and kg.get(c).tainted


def test_a_double_click_acts_once_and_an_old_page_does_not(chromium, site):
    kg, (a, _, c) = site.kg, chain(site.kg, "double")
    with tab(chromium, site) as page:
        posts = []
        page.on("request", lambda asked: asked.method == "POST" and posts.append(asked.url))
        page.goto(address("/act", do="feedback", id=a, kind="verified"))
        button = page.locator(".confirm button")
        # As if the first click had been on the link that led here.
        button.hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        settle(page)
        assert not posts
        button.dblclick()
        expect(page.get_by_role("status")).to_contain_text("It is done")
        assert len(posts) == 1 and len(kg.history(a)) == 2

        page.goto(address("/act", do="retract", id=a))
        page.get_by_label("Note").fill("wrong")
        kg.add(note("iri://double/late", c))
        button.click()
        expect(page.get_by_role("alert")).to_contain_text("out of date")
        expect(page.locator(".preview")).to_contain_text("iri://double/late")
        assert not kg.get(a).reason
        button.click()
        expect(page.get_by_role("status")).to_contain_text("It is done")
        assert last_note(kg, a) == "wrong"

        kg.relate("double", "near", "treble")
        kg.relate("treble", "near", "bass")
        page.goto(address("/node", id="double"))
        # The values above the graph move it when they arrive.
        settle(page)
        page.locator(".node.closed").dblclick(delay=150)
        expect(page.locator("entity-graph .node")).to_have_count(3)
        expect(page.locator("main h1")).to_have_text("double")


@contextmanager
def other_site(html):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_another_site_cannot_act_though_it_knows_the_stamp(chromium, site):
    kg, (a, _, _) = site.kg, chain(site.kg, "foreign")
    root, action = site.url.rstrip("/"), address("/act", do="retract", id=a)
    with tab(chromium, site) as own:
        own.goto(action)
        stamp = own.locator("[name=stamp]").input_value()
        html = f"""<form method="post" action="{root}/view{action}">
            <input name="stamp" value="{stamp}"><button>Send</button></form>
            <iframe src="{root}{action}"></iframe>
            <a href="{root}{action}&stamp={stamp}&note=planted">Open</a>"""
        send = """([url, stamp, options]) =>
            fetch(url, {method: "POST", body: new URLSearchParams({stamp}), ...options})
            .then((response) => response.type, () => "blocked")"""
        with other_site(html) as port, own.context.new_page() as page:
            # The first differs only in its port.
            for host in (urlsplit(root).hostname, "localhost"):
                page.goto(f"http://{host}:{port}/")
                assert page.frames[1].locator("#page").count() == 0
                for options, outcome in (
                    ({"mode": "no-cors", "credentials": "include"}, ("opaque", "blocked")),
                    ({"headers": {"Authorization": f"Bearer {site.secret()}"}}, ("blocked",)),
                ):
                    assert page.evaluate(send, [f"{root}/view{action}", stamp, options]) in outcome
                with page.expect_response(f"{root}/view/act?*") as answer:
                    page.get_by_role("button").click()
                assert answer.value.status == 403
                page.wait_for_url(f"{root}/view/act?*")
                page.goto(f"http://{host}:{port}/")
                page.get_by_role("link").click()
                expect(page.get_by_label("Note")).to_be_empty()
        assert not kg.get(a).reason
        # The stamp was good all along.
        own.locator(".confirm button").click()
        expect(own.get_by_role("status")).to_contain_text("It is done")
