"""The browser's actions, as HTML over HTTP."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from browsing import Html, address, note
from serving import served

import graphknow
from graphknow.api import operations
from graphknow.server.browser.actions import ACTIONS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with graphknow.open(tmp_path_factory.mktemp("actions")) as kg, served(kg) as server:
        kg.schemas.add("quota", {"type": "object", "x-exclusive": ["limit"]})
        kg.agents.add("judge", role="arbiter")
        yield server


@pytest.fixture
def ids(request, site):
    """A chain of three facts by ann."""
    a, b, c = (f"iri://{request.node.originalname}/{name}" for name in "abc")
    site.kg.as_agent("ann").add_many([note(a), note(b, a), note(c, b)])
    return a, b, c


class Form:
    def __init__(self, client, do, **fields):
        self._client, self._address = client, address("/view/act", do=do, **fields)
        self.read(client.get(self._address))

    def read(self, response):
        self.text = Html(response.text).text
        self.stamp = next(iter(re.findall(r'name="stamp" value="(\w+)"', response.text)), None)
        return self.text

    def send(self, note="", stamp=None):
        return self.read(self._client.post(self._address, data={"note": note, "stamp": stamp or self.stamp}))


def dispute(kg, subject):
    for agent, limit in (("ann", 100), ("bob", 50)):
        fact = {"semantic_type": "quota", "subject": subject, "payload": {"limit": limit}}
        kg.as_agent(agent).add(fact | {"fact_id": f"iri://{subject}/{agent}"})
    return kg.conflicts.list(subject=subject)[0].id


def test_each_action_is_a_method_that_writes():
    for name, action in ACTIONS.items():
        method = operations.methods()[name]
        assert not method.mark.reads
        assert {*action.fields, *action.optional, action.note} - {None} <= method.parameters.keys()


def test_a_preview_changes_nothing_and_shows_what_is_then_done(site, ids):
    kg, (a, b, c) = site.kg, ids
    kg.as_agent("bob").add(note("iri://hidden/heir", a), "private")
    client = site.client("ann")
    before = kg.log()
    form = Form(client, "retract", id=a)
    assert "It would taint 2 records that you may read." in form.text and "hidden" not in form.text
    # Only a POST acts, and only with the stamp.
    client.get(address("/view/act", do="retract", id=a, stamp=form.stamp))
    client.post(address("/view/act", do="retract", id=a, stamp=form.stamp))
    assert kg.log() == before
    assert "It is done" in form.send("Two\r\nlines") and "It tainted 2 records" in form.text
    assert [kg.get(id).tainted for id in ids] == [False, True, True]
    last = kg.history(a)[-1]
    assert (last.actor, last.action, last.text) == ("iri://agent/ann", "retracted", "Two\nlines")
    assert "nothing to do" in Form(client, "retract", id=a).text
    Form(client, "reaffirm", id=b).send()
    assert not kg.get(c).tainted


def test_a_page_that_is_out_of_date_does_not_act(site, ids):
    kg, (a, b, c) = site.kg, ids
    form = Form(site.client(), "retract", id=b)
    kg.add(note("iri://late/heir", c))
    assert "out of date" in form.send("Kept for the next try") and not kg.get(b).reason
    assert "It would taint 2 records" in form.text and "Kept for the next try" in form.text
    kg.add(note("iri://late/unrelated"))
    assert "It is done" in form.send()

    form = Form(site.client(), "reaffirm", id=c)
    kg.retract(a)
    assert "out of date" in form.send() and kg.get(c).tainted

    kg.put({"@id": "iri://late/plan", "@type": "Plan", "status": "open"})
    form = Form(site.client(), "retract", id="iri://late/plan")
    kg.put({"@id": "iri://late/plan", "@type": "Plan", "status": "done"})
    assert "out of date" in form.send() and not kg.get("iri://late/plan").reason


def test_new_evidence_outdates_a_settlement(site):
    kg, id = site.kg, dispute(site.kg, "late")
    form = Form(site.client("judge"), "conflicts.resolve", id=id, winner="iri://late/ann")
    kg.as_agent("cy").add(note("iri://late/support", supports=["iri://late/bob"]))
    assert "out of date" in form.send() and kg.conflicts.get(id).status == "open"
    kg.conflicts.resolve(id, "iri://late/bob")
    assert "Nothing was done" in form.send() and kg.conflicts.get(id).winner == "iri://late/bob"


@pytest.mark.parametrize("agent", ["bob", "ann"])
def test_a_form_that_is_sent_many_times_at_once_acts_once(site, agent):
    """The producer's feedback moves nothing, and so only the history tells that it was given."""
    id = site.kg.as_agent("ann").add(note(f"iri://twice/{agent}")).id
    client = site.client(agent)
    forms = [Form(client, "feedback", id=id, kind="verified") for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(Form.send, forms))
    assert sum("It is done" in text for text in answers) == 1
    assert [each.kind for each in site.kg.history(id)] == ["records.added", "feedback.given"]


def test_the_token_sets_what_is_offered_and_what_is_done(site, ids):
    kg, (a, _, _), conflict = site.kg, ids, dispute(site.kg, "rights")
    kg.entities.merge("rights-inc", into="rights")

    def offered(agent, **more):
        client = site.client(agent)
        pages = (address("/view/node", id=id, **more) for id in (a, "iri://rights/ann", "rights"))
        return {name for page in pages for name in re.findall(r"/act\?do=([\w.]+)", client.get(page).text)}

    assert offered("bob") == {"feedback"}
    assert offered("ann") == {"feedback", "retract"}
    assert offered("judge") == {"feedback", "conflicts.resolve", "entities.split"}
    assert offered(None, as_of=kg.now().isoformat()) == set()

    bob, operator = site.client("bob"), site.client()
    for do, fields in {
        "retract": {"id": a},
        "conflicts.resolve": {"id": conflict, "winner": "iri://rights/bob"},
        "entities.split": {"name": "rights-inc"},
    }.items():
        stamp, before = Form(operator, do, **fields).stamp, kg.log()
        form = Form(bob, do, **fields)
        assert stamp and not form.stamp and "operator" in form.text
        assert "Nothing was done" in form.send(stamp=stamp)
        past = Form(operator, do, as_of=kg.now().isoformat(), **fields)
        assert "past cannot be changed" in past.send(stamp=stamp) and kg.log() == before

    assert "It is done" in Form(bob, "entities.merge", names="rights-ltd", into="rights").send()
    assert len(kg.entities.get("rights").aliases) == len(kg.entities.proposals()) == 1


def test_an_action_in_a_branch_stays_there_even_when_the_branch_is_gone(site, ids):
    kg, (a, b, c), bob = site.kg, ids, site.client("bob")
    plan = kg.as_agent("bob").branch("plan")
    form = Form(bob, "retract", id=b, branch="plan")
    assert "It would taint 1 record" in form.text and "It is done" in form.send()
    assert plan.get(c).tainted and not kg.get(c).tainted
    assert "only its producer" in Form(bob, "branches.merge", name="plan").text

    drop, merge = (Form(site.client(), do, name="bob/plan") for do in ("branches.drop", "branches.merge"))
    plan.add(note("iri://plan/late"))
    assert "out of date" in drop.send() and "out of date" in merge.send()
    assert "iri://plan/late" in drop.text and "iri://plan/late" in merge.text

    form, real = Form(site.client(), "retract", id=a, branch="bob/plan"), Form(site.client(), "retract", id=a)
    assert "It is done" in drop.send()
    for stamp in (form.stamp, real.stamp):
        assert "Nothing was done" in form.send(stamp=stamp) and not kg.get(a).reason


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"do": "erase", "id": "x"}, "is not one of retract"),
        ({"do": "retract"}, "id: it is missing"),
        ({"do": "conflicts.resolve"}, "id: it is missing"),
        ({"do": "retract", "id": "iri://no/such"}, "There is no"),
        ({"do": "entities.merge", "names": "a", "into": "a"}, "at least one other name"),
    ],
)
def test_a_bad_address_is_explained(site, fields, words):
    form = Form(site.client(), **fields)
    assert words in form.text and not form.stamp
