import json

import pytest
from cli_runner import invoke

import graphknow
from graphknow import Conflict, Denied, Invalid, LimitExceeded, NotFound

V1 = {
    "$id": "https://example.org/stock/1",
    "required": ["units"],
    "properties": {"units": {"type": "integer"}},
}
V2 = {
    "$id": "https://example.org/stock/2",
    "required": ["count"],
    "properties": {"count": {"type": "integer"}},
}


def stock(payload, **more):
    return {"semantic_type": "stock", "payload": payload, **more}


def test_the_named_version_is_enforced_and_else_the_newest(kg):
    kg.schemas.add("stock", V1)
    assert kg.schemas.add("stock", V2).breaks == ("payload.units: was removed",)
    assert [(each.id, each.newest) for each in kg.schemas.list("stock")] == [
        (V1["$id"], False),
        (V2["$id"], True),
    ]
    assert kg.add(stock({"units": 1}, payload_schema=V1["$id"])).schema == V1["$id"]
    assert kg.add(stock({"count": 1})).schema == V2["$id"]
    for named in (None, "https://example.org/unknown", {}):
        with pytest.raises(Invalid, match=r"payload.count: is required but missing"):
            kg.add(stock({"units": 1}, payload_schema=named))
    with pytest.raises(
        Invalid, match=r"payload.count: 1 is less than the minimum of 5 \(the inline schema\)"
    ):
        kg.add(stock({"count": 1}, payload_schema={"properties": {"count": {"minimum": 5}}}))


def test_a_version_never_changes_and_an_id_is_never_made_twice(kg):
    kg.schemas.add("stock", V1)
    assert kg.schemas.add("stock", dict(reversed(V1.items()))).added is False
    for type, schema in (("stock", {**V1, "required": []}), ("other", V1)):
        with pytest.raises(Conflict, match="another \\$id"):
            kg.schemas.add(type, schema)
    assert kg.schemas.add("note", {"required": ["a"]}).id == "iri://schema/note-v1"
    kg.schemas.remove("note")
    assert kg.schemas.add("note", {"required": ["b"]}).id == "iri://schema/note-v2"


def test_removing_a_version_brings_back_the_one_before(kg, clock):
    kg.schemas.add("stock", V1)
    kg.schemas.add("stock", V2)
    fact, then = kg.add(stock({"count": 1})), clock.now
    clock.advance(hours=1)
    assert [each.id for each in kg.schemas.remove(V2["$id"])] == [V2["$id"]]
    assert kg.add(stock({"units": 1})).schema == V1["$id"]
    assert kg.get(fact.id).schema == V2["$id"]
    assert len(kg.at(then).schemas.list()) == 2
    with pytest.raises(NotFound, match="Did you mean stock"):
        kg.schemas.remove("stok")


def test_schemas_refer_to_registered_ones_by_relative_id(kg):
    kg.schemas.add("address", {"$id": "common/address.json", "required": ["city"]})
    kg.schemas.add("stock", {"$id": "common/stock.json", "properties": {"at": {"$ref": "address.json"}}})
    with pytest.raises(Invalid, match=r"payload.at.city"):
        kg.add(stock({"at": {}}))
    with pytest.raises(Conflict, match=r"refers to iri://schema/common/address.json"):
        kg.schemas.remove("address")


@pytest.mark.local_only
def test_only_the_operator_changes_schemas(kg):
    kg.schemas.add("stock", V1)
    agent = kg.as_agent("a").schemas
    for change in (
        lambda: agent.add("stock", V2),
        lambda: agent.add("stock", "/no/file"),
        lambda: agent.remove("stock"),
    ):
        with pytest.raises(Denied):
            change()
    assert len(agent.list()) == 1


def test_a_schema_binds_handles_that_are_open(kg):
    with graphknow.open(kg.path, agent="a") as other:
        other.add(stock({}))
        kg.schemas.add("stock", V1)
        with pytest.raises(Invalid):
            other.add(stock({}))


def test_our_own_keywords_and_other_tools_are_accepted(kg):
    ours = {"x-exclusive": ["limit"], "x-key": ["region"], "x-interval": "1h"}
    theirs = {"x-list": True, "x-nullable": True, "example": 1, "title": "t", "deprecated": True, "x-type": 1}
    assert kg.schemas.add("stock", {**ours, "properties": {"requird": theirs}, "definitions": {}}).added


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "objekt"}, "at type: 'objekt' is not one of object"),
        ({"properties": 5, "$ref": "#/$defs/a", "$defs": {"a": {"allOf": 1}}}, "not a valid JSON Schema"),
        ({"requried": ["a"]}, "Write it as required"),
        ({"properties": {"a": {"minlength": 1}}}, "Write it as minLength"),
        ({"properties": {"a": {"x-lists": True}}}, "Write it as x-list"),
        ({"properties": {"a": {"x-list": "yes"}}}, "true or false"),
        ({"x-exclusive": 5}, "x-exclusive"),
        ({"pattern": "("}, "not a valid JSON Schema at pattern"),
        ({"$ref": "#/$defs/none"}, "not a valid JSON Schema"),
        ({"allOf": [{"$ref": "#"}]}, "leads back to itself"),
        ({"$id": "a b:c"}, "not a valid IRI"),
        ({"maximum": float("inf")}, "not a JSON number"),
        ([], "a JSON object"),
        (None, "a JSON object"),
    ],
)
def test_a_bad_schema_is_refused(kg, schema, cause):
    with pytest.raises(Invalid, match=cause):
        kg.schemas.add("stock", schema)
    assert kg.schemas.list() == []


def test_deep_input_is_refused(kg):
    deep = {}
    for _ in range(100):
        deep = {"not": deep}
    links = {f"a{n}": {"$ref": f"#/$defs/a{n + 1}"} for n in range(5000)}
    for schema in (deep, {"$ref": "#/$defs/a0", "$defs": {**links, "a5000": {}}}):
        with pytest.raises(LimitExceeded):
            kg.schemas.add("stock", schema)
        with pytest.raises(LimitExceeded, match="payload_schema"):
            kg.add(stock({}, payload_schema=schema))
    with pytest.raises(LimitExceeded):
        kg.add(stock(deep, payload_schema={"additionalProperties": {"$ref": "#"}}))


def nested(depth, leaf):
    return leaf if depth == 0 else {"op": 2, "of": nested(depth - 1, leaf)}


@pytest.mark.slow
@pytest.mark.parametrize("reference", [{"$ref": "#"}, {"$dynamicRef": "#node"}])
def test_recursive_alternatives_cannot_take_for_ever(kg, reference):
    forms = [{"properties": {"op": {"const": op}, "of": reference}} for op in range(3)]
    schema = {"$dynamicAnchor": "node", "anyOf": forms}
    kg.schemas.add("stock", schema)
    kg.add(stock(nested(40, {"op": 1})))
    with pytest.raises(Invalid, match="fits none of the forms"):
        kg.add(stock(nested(40, {"op": 9})))
    kg.schemas.add("stock", {**schema, "properties": {"day": {"format": "date"}}})
    kg.add(stock(nested(4, {"op": 1, "day": "2027-01-04"})))
    assert kg.query("ASK { ?node :day ?day FILTER(datatype(?day) = xsd:date) }")
    with pytest.raises(LimitExceeded, match="too many ways"):
        kg.add(stock(nested(40, {"op": 1})))


def test_the_first_error_of_a_large_payload_is_named(kg):
    kg.schemas.add("stock", {"properties": {"names": {"items": {"type": "string"}}}})
    with pytest.raises(Invalid, match=r"payload.names\[1\]: 0 is not of type"):
        kg.add(stock({"names": ["a", *range(5000)]}))


def field(schema, **more):
    return {"properties": {"a": schema}, **more}


def optional(schema):
    return {"anyOf": [schema, {"type": "null"}]}


TREE = {"properties": {"n": {"type": "integer"}, "kids": {"items": {"$ref": "#"}}}}
CHANGES = [
    (field({"type": "integer"}), field({"type": "string"}), "payload.a: was integer, and is now string"),
    (field({"type": "integer"}), field({"type": "number"}), "payload.a: was integer, and is now number"),
    (
        field({"type": "string"}),
        field(optional({"type": "string"})),
        "payload.a: was string, and is now null or string",
    ),
    (field({}, required=["a"]), field({}), "payload.a: is no longer required"),
    (field({"enum": [1]}), field({"enum": [1, 2]}), "payload.a: can now also be 2"),
    (field({"const": "x"}), field({"type": "string"}), 'payload.a: is no longer limited to "x"'),
    (field({"exclusiveMaximum": 5}), field({"maximum": 5}), "payload.a: exclusiveMaximum 5 is now maximum 5"),
    (field(optional({"minLength": 2})), field(optional({})), "payload.a: minLength 2 was dropped"),
    (field({"pattern": "^a"}), field({"pattern": "^b"}), "payload.a: pattern '^a' has changed"),
    (
        field({}),
        field({"format": "date"}),
        "payload.a: now has the format date, so queries no longer see it as text",
    ),
    (
        field({}),
        field({"x-list": True}),
        "payload.a: is now an rdf:List (x-list), which queries read differently",
    ),
    (
        {"additionalProperties": False},
        field({}, additionalProperties=False),
        "payload.a: is now allowed, and the old version refuses it",
    ),
    (field({"items": field({})}), field({"items": {}}), "payload.a[].a: was removed"),
    (
        field({"$ref": "#/$defs/x"}, **{"$defs": {"x": {"minimum": 1}}}),
        field({"minimum": 0}),
        "payload.a: minimum 1 is now minimum 0",
    ),
    (
        {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"oneOf": [{"required": ["a"]}, {"required": ["c"]}]},
        "payload: oneOf has changed",
    ),
    (TREE, {"properties": {**TREE["properties"], "n": {}}}, "payload.n: was integer, and is now anything"),
    (field({"type": "number"}), field({"type": "integer", "minimum": 0}, required=["a"]), None),
    (field({"enum": [1, 2]}), field({"enum": [1], "description": "one"}), None),
    (field(optional({"type": "string"})), field({"type": "string"}), None),
    (field({"anyOf": [{"type": "string"}, {"type": "integer"}]}), field({"type": "string"}), None),
    (field({"minimum": 1}), field({"enum": [2, 3]}), None),
    ({}, field({"type": "string"}), None),
    (TREE, {**TREE, "required": ["n"]}, None),
]


@pytest.mark.parametrize(("old", "new", "change"), CHANGES)
def test_what_a_version_breaks_for_readers(kg, old, new, change):
    assert kg.schemas.add("stock", old).breaks == ()
    assert kg.schemas.add("stock", new).breaks == ((change,) if change else ())


def test_the_commands(kg, tmp_path):
    first, second, broken = (tmp_path / name for name in ("1.json", "2.JSON", "3.json"))
    first.write_text(json.dumps(V1))
    second.write_bytes(b"\xef\xbb\xbf" + json.dumps(V2, indent=1).replace("\n", "\r\n").encode())
    broken.write_text('{\n"type": }')
    assert (
        invoke("schemas", "add", "stock", first, store=kg.path).out == f"Added {V1['$id']} for type:stock.\n"
    )
    assert "payload.units: was removed" in invoke("schemas", "add", "stock", second, store=kg.path).out
    refused = invoke("schemas", "add", "stock", broken, store=kg.path)
    assert refused.code == 1 and f"{broken}: broken JSON at line 2" in refused.err
    assert "when named" in invoke("schemas", "list", store=kg.path).out
    assert [each["schema"] for each in invoke("schemas", "list", "--json", store=kg.path).json] == [V1, V2]
    assert invoke("schemas", "remove", "stock", store=kg.path).out.count("Removed") == 2
    assert kg.schemas.list() == []
