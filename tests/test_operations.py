"""An operation is declared once, and every interface follows from that."""

import ast
import inspect
import json
import shutil
from os import PathLike
from pathlib import Path
from typing import Annotated

import aio_types
import pytest
from cli_runner import invoke, run
from mcp_calls import Model
from serving import ok, serve_command, served

import graphknow
from graphknow import cli, server
from graphknow.api import wire
from graphknow.api.operations import methods, operations, parameter
from graphknow.cli.commands import start
from graphknow.declaration import Arg
from graphknow.features.belief.believe import METHODS
from graphknow.features.conflicts.conflicts import STATUSES
from graphknow.integrations import langgraph, mcp
from graphknow.jsonld.options import RDF_DIRECTIONS
from graphknow.model import filters
from graphknow.model.conditions import parse_where
from graphknow.store.feedback import KINDS

PACKAGE = Path(graphknow.__file__).parent
# They take a folder, fetch a model, give a Python object, or are a server's own tools.
PYTHON_ONLY = {
    *("as_agent", "at", "branch", "close", "now", "refresh", "review", "run", "to_rdflib"),
    *("backup", "semantic.enable", "vault.export", "vault.load"),
    *(
        "sparql.bind",
        "sparql.head",
        "sparql.serialize",
        "templates.bind",
        "tokens.identify",
    ),
}

NEW_METHOD = '''
    @reads
    def tally(self, label: Annotated[str, Arg("A word.")], *, times: Annotated[int, Arg("A factor.")] = 1,
              **filters) -> dict:
        """Counts the matches."""
        return {label: times * len(self.find(**filters))}
'''
NEW_COMMAND = '''
@section.shows("tally")
def tally(counts):
    """Count the matches."""
    echo(str(counts))
'''
NEW_FILTER = """
    wider_than: Annotated[
        int | None, Filter("With more fields.", lambda r, _, n: len(r.content) > n, lambda g: g.value)
    ]
"""


def test_a_public_method_is_an_operation_unless_it_cannot_be():
    assert {name for name, each in methods().items() if not each.mark} == PYTHON_ONLY


def test_every_operation_and_parameter_is_documented():
    for operation in operations():
        assert operation.description, operation.name
        assert all(wire.schema(each)["description"] for each in operation.parameters.values()), operation.name


def test_the_declared_choices_are_the_librarys():
    for name, key, known in [
        ("feedback", "kind", KINDS),
        ("believe", "method", METHODS),
        ("conflicts.list", "status", STATUSES),
        ("put", "rdf_direction", RDF_DIRECTIONS),
    ]:
        assert methods()[name].parameters[key].choices == tuple(known)


def test_the_types_of_aio_are_current():
    written, made = (ast.dump(ast.parse(text)) for text in (aio_types.FILE.read_text(), aio_types.text()))
    assert written == made, aio_types.__doc__


def test_a_path_never_comes_from_another_process():
    assert parameter("file", Annotated[str | PathLike[str] | list[str], Arg("A file.")]) is None
    assert parameter("schema", Annotated[dict | str | PathLike[str], Arg("A schema.")]).types == (dict,)


def test_a_parameter_without_help_is_a_mistake():
    with pytest.raises(TypeError, match="annotate it with an Arg"):
        parameter("name", str)


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Inserts text after a class's or module's last line, in a copy of the package that new processes use."""
    shutil.copytree(PACKAGE, tmp_path / "graphknow")
    monkeypatch.chdir(tmp_path)

    def insert(owner, text):
        file = tmp_path / "graphknow" / Path(inspect.getsourcefile(owner)).relative_to(PACKAGE)
        lines = file.read_text().splitlines(keepends=True)
        nodes = ast.parse("".join(lines)).body
        end = next(
            (node for node in nodes if getattr(node, "name", "") == owner.__name__), nodes[-1]
        ).end_lineno
        file.write_text("".join([*lines[:end], text, *lines[end:]]))

    return insert


@pytest.fixture
def store(tmp_path):
    with graphknow.open(tmp_path / "kg") as kg:
        kg.add_many([{"units": 3}, {"units": 7, "sku": "A"}, {"units": 9}], type="stock")
    return kg.path


@pytest.mark.slow
def test_a_new_operation_takes_one_file_and_its_rendering(edit, store):
    edit(methods()["stats"].area, NEW_METHOD)
    with serve_command(store) as (_, client):
        assert ok(client.get("/api/tally?label=n&times=2&type=stock")) == {"n": 6}
        assert "times: expected a whole number" in client.post("/api/tally", json={"times": "x"}).text
        posted = ok(client.get("/openapi.json"))["paths"]["/api/tally"]["post"]
    schema = posted["requestBody"]["content"]["application/json"]["schema"]
    assert (posted["description"], schema["required"]) == ("Counts the matches.", ["label"])
    assert schema["properties"]["times"] == {"type": "integer", "description": "A factor.", "default": 1}

    edit(start, NEW_COMMAND)
    assert run("tally", "n", "--times", 2, "--where", "units>5", store=store).out == "{'n': 4}\n"
    assert run("tally", "n", "--as-of", "2001-01-01", "--json", store=store).json == {"n": 0}
    assert "A factor. Default: 1." in run("tally", "--help").out


@pytest.mark.slow
def test_a_new_filter_takes_one_entry(edit, store):
    edit(filters.Filters, NEW_FILTER)
    assert len(run("find", "--wider-than", 1, "--json", store=store).json) == 1
    with serve_command(store) as (_, client):
        assert len(ok(client.get("/api/find?wider_than=1"))) == 1
        assert "With more fields." in client.get("/openapi.json").text
        assert client.get("/view/search?wider_than=1").text.count("units: ") == 1
        secret = ok(client.post("/api/tokens/create", json={"agent": "ann"}))["secret"]
        call = {"name": "find", "arguments": {"wider_than": 1}}
        reply = client.post(
            "/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            headers={"Authorization": f"Bearer {secret}", "Accept": "application/json, text/event-stream"},
        )
    assert len(json.loads(ok(reply)["result"]["content"][0]["text"])["found"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "wanted", "units"),
    [
        ("units>7", {"$gt": 7}, [9]),
        ("units >= 7", {"$gte": 7}, [7, 9]),
        ("units<7", {"$lt": 7}, [3]),
        ("units<=7", {"$lte": 7}, [3, 7]),
        ("units!=7", {"$ne": 7}, [3, 9]),
        ('{"units": {"$in": [3, 9]}}', {"$in": [3, 9]}, [3, 9]),
    ],
)
def test_every_interface_compares(kg, typed, wanted, units):
    def of(records):
        return sorted(each["document"]["payload"]["units"] for each in records)

    kg.add_many([{"units": n} for n in (3, 7, 9)], type="stock")
    where = {"units": wanted}
    assert of(invoke("find", "--where", typed, "--json", store=kg.path).json) == units
    assert sorted(each["payload"]["units"] for each in Model(kg, "ann").find(where=where)["found"]) == units
    with served(kg) as running:
        client = running.client("ann")
        assert of(ok(client.get("/api/find", params={"where": json.dumps(where)}))) == units
        page = client.get("/view/search", params={"where": typed}).text
    assert [n for n in (3, 7, 9) if f"units: {n}" in page] == units
    memory = langgraph.GraphknowStore(kg)
    for n in (3, 7, 9):
        memory.put(("stock",), str(n), {"units": n})
    assert sorted(item.value["units"] for item in memory.search(("stock",), filter=where)) == units


def test_typed_conditions():
    assert parse_where(["n>1", "n<=5", "url=a?b>c", "code= x"]) == {
        "n": {"$gt": 1, "$lte": 5},
        "url": "a?b>c",
        "code": " x",
    }
    for wrong in (["n>1", "n>2"], ["n=1", "n<2"], ["n"], ["=1"], ["{n"]):
        with pytest.raises(graphknow.Invalid):
            parse_where(wrong)


def test_no_interface_touches_what_is_private_to_another_object():
    """Such as a handle's `_caller`, or a fact's `_record`. Imports are checked by import-linter."""
    files = [Path(langgraph.__file__), Path(langgraph.__file__).with_name("idle.py")]
    files += [file for package in (cli, server, mcp) for file in Path(package.__file__).parent.rglob("*.py")]
    touched = [
        f"{file.name}: {ast.unparse(node)}"
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.endswith("__")
        and node.attr not in ("_asdict", "_replace", "_exit")
        and (ast.unparse(node.value) != "self" or node.attr == "_caller")
    ]
    assert len(files) > 30 and touched == []
