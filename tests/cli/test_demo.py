import os
import sysconfig

import pytest
from cli_runner import invoke, ok, shell, suggested

import graphknow


@pytest.mark.slow
def test_the_story_fills_one_screen_and_its_commands_work(tmp_path):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.defpath])
    out = shell("graphknow demo", tmp_path, PATH=path)
    lines = out.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert [each.name for each in tmp_path.iterdir()] == ["graphknow-demo"]
    for told in (
        "refuses",
        "0.7 becomes 0.8",
        "cannot find",
        "conflict",
        "2024-03-01",
        "the forecast and the order",
        "what if",
    ):
        assert told in out
    shown = {line.split()[1]: shell(line, tmp_path, PATH=path) for line in suggested(out)}
    expected = {
        "stats": "type:forecast",
        "lineage": "iri://demo/weather",
        "about": "acme -ceo-> ada (FORMER",
        "conflicts": "hamburg",
        "branches": "That would taint",
        "search": "iri://demo/forecast",
        "get": "lead_days",
        "query": "entity:borealis",
    }
    assert shown.keys() == expected.keys()
    assert {name: text for name, text in shown.items() if expected[name] not in text} == {}
    assert "1840" not in shown["get"]


@pytest.mark.slow
def test_a_second_run_keeps_what_the_user_added(tmp_path):
    store = tmp_path / "my demo"
    first = ok("demo", "--json", store=store).json
    mine = invoke("relate", "me", "likes", "this", store=store).out.split()[0]
    second = ok("demo", "--json", store=store).json
    assert (first["created"], second) == (True, {**first, "created": False})
    assert invoke("get", mine, store=store).code == 0
    assert "type:stock" in shell(second["commands"][0], tmp_path)


@pytest.mark.parametrize("is_store", [True, False])
def test_a_users_store_or_folder_is_not_touched(tmp_path, is_store):
    folder = tmp_path / "mine"
    if is_store:
        with graphknow.open(folder) as kg:
            kg.add({"semantic_type": "stock", "payload": {"units": 1}})
    else:
        folder.mkdir()
        (folder / "notes.txt").write_text("mine")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    result = invoke("demo", store=folder)
    assert result.code == 1 and "new folder" in result.err
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    assert list(tmp_path.iterdir()) == [folder]
