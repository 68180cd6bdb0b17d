import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from cli_runner import invoke

from graphknow import Conflict, Invalid

SALES = "order,shop,units,price,day\n007,north,12,3.5,2027-01-04\n008,south,,12,2027-01-05\n"


@pytest.fixture
def save(tmp_path):
    def write(text, name="sales.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


def counts(added):
    return added.added, added.updated, added.unchanged, added.retracted


def fields(kg, type="sale"):
    return [
        {key: value for key, value in list(row.items())[:-5] if value is not None} for row in kg.table(type)
    ]


def test_rows_become_typed_facts_that_join_entities_and_name_their_source(kg, save):
    kg.add_table(save(SALES), "sale", subject="order/{order}", links="shop", timestamp="day")
    kg.relate("north", "country", "norway")
    (fact,) = kg.find(where={"units": {"$gt": 5}})
    assert (fact.subject, fact.timestamp) == ("iri://entity/order/007", datetime(2027, 1, 4, tzinfo=UTC))
    assert fact.document["provenance"] == {"table": "sales.csv", "row": 2}
    (row,) = kg.query("SELECT * { [] :shop/:country entity:norway ; :order ?o ; :day ?d ; :price ?p }")
    assert dict(row) == {"o": "007", "d": date(2027, 1, 4), "p": 3.5}


def test_without_a_key_equal_rows_are_kept_and_a_file_adds_only_its_new_rows(kg, save):
    text = "day,units\n2027-01-04,1\n2027-01-04,1\n"
    assert counts(kg.add_table(save(text), "sale", timestamp="day")) == (2, 0, 0, 0)
    # The rows move down, and their column becomes one of fractions.
    moved = text.replace("units\n", "units\n2027-01-03,0.5\n")
    assert counts(kg.add_table(save(moved), "sale", timestamp="day")) == (1, 0, 2, 0)
    assert counts(kg.add_table(save(text), "sale", timestamp="day", retract_missing=True)) == (0, 0, 2, 1)


def test_with_a_key_a_changed_row_supersedes_and_a_missing_one_goes_only_on_request(kg, save):
    def load(rows, name="a.csv", **options):
        return counts(kg.add_table(save("id,units\n" + rows, name), "stock", key="id", **options))

    assert load("1,5\n2,6\n3,7\n") == (3, 0, 0, 0)
    (old,) = kg.find(where={"id": 1})
    derived = kg.add({"semantic_type": "plan", "payload": {}, "provenance": {"source_fact_ids": [old.id]}})
    assert load("2,6\n1,4\n", "b.csv") == (0, 1, 1, 0)
    assert (kg.get(old.id).reason, kg.get(derived.id).tainted) == ("superseded", True)
    assert kg.query("ASK { ?new gk:supersedes ?old }", {"old": old.id})
    assert load("1,5\n3,7\n", retract_missing=True) == (0, 1, 1, 1)
    assert load("1,5\n2,6\n3,7\n") == (1, 0, 2, 0)
    assert sorted((row["payload.id"], row["units"]) for row in kg.table("stock")) == [(1, 5), (2, 6), (3, 7)]
    assert kg.check().ok


def test_a_changed_row_supersedes_a_correction_of_its_fact(kg, save):
    kg.add_table(save("id,units\n1,5\n"), "stock", key="id")
    kg.add({"semantic_type": "stock", "payload": {"id": 1, "units": 6}, "supersedes": kg.find()[0].id})
    kg.add_table(save("id,units\n1,7\n"), "stock", key="id")
    assert [row["units"] for row in kg.table("stock")] == [7]


def test_an_erased_row_stays_away_and_agents_keep_their_own_rows(kg, save):
    path = save("id,units\n1,5\n")
    kg.add_table(path, "stock", key="id")
    kg.erase(kg.find()[0].id)
    assert (kg.add_table(path, "stock", key="id").deprecated, len(kg.table("stock"))) == (1, 0)
    assert counts(kg.as_agent("ann").add_table(path, "stock", key="id")) == (1, 0, 0, 0)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,5\n\n1,6\n", "row 4: an earlier row has the key '1'"),
        ("1,5\n,6\n", "row 3, column 'id': it is empty"),
        ("1,5\n2,-1\n", "row 3, column 'units': -1 is less than"),
        ("1,5\n2,few\n", "row 3, column 'units': 'few' is not a number"),
        ("1,5\n2,6,7\n", "row 3: '7' stands after the last of the 2 columns"),
    ],
)
def test_a_bad_row_is_named_and_stores_nothing_unless_it_is_skipped(kg, save, rows, message):
    kg.schemas.add("stock", {"properties": {"units": {"type": "integer", "minimum": 0}}})
    path = save("id,units\n" + rows)
    with pytest.raises(Invalid, match="sales.csv, " + message):
        kg.add_table(path, "stock", key="id")
    assert not kg.find()
    added = kg.add_table(path, "stock", key="id", on_error="skip")
    assert added.added == 1
    assert message in added.rejected[0].cause


def test_a_skipped_row_or_an_empty_table_retracts_nothing(kg, save):
    options = {"key": "id", "retract_missing": True, "on_error": "skip", "types": {"units": "integer"}}
    kg.add_table(save("id,units\n1,5\n2,6\n"), "stock", **options)
    assert counts(kg.add_table(save("id,units\n1,5\n2,x\n"), "stock", **options)) == (0, 0, 1, 0)
    with pytest.raises(Invalid, match="no rows"):
        kg.add_table(save("id,units\n"), "stock", **options)
    assert counts(kg.add_table(save("id,units\n1,5\n2,7\n"), "stock", **options)) == (0, 1, 1, 0)


def test_a_private_table_is_not_continued_in_public_by_default(kg, save):
    ann = kg.as_agent("ann")
    ann.add_table(save(SALES), "sale", key="order", graph="private")
    for path, key in ((save(SALES), None), (save(SALES, "next.csv"), "order")):
        with pytest.raises(Invalid, match="graph:agent/ann"):
            ann.add_table(path, "sale", key=key)
    assert not kg.as_agent("bob").table("sale")


def test_a_table_of_drafts_is_not_taken_for_published(kg, save):
    kg.add_table(save(SALES), "sale", draft=True)
    with pytest.raises(Conflict, match="draft"):
        kg.add_table(save(SALES), "sale")


def test_the_schema_gives_columns_their_types_and_spelling(kg, save):
    properties = {
        "zip": {"type": "string"},
        "in_stock": {"type": ["boolean", "null"]},
        "seen": {"$ref": "#/$defs/time"},
        "price": {"anyOf": [{"type": "number"}, {"type": "string"}]},
    }
    kg.schemas.add(
        "sale", {"properties": properties, "$defs": {"time": {"type": "string", "format": "date-time"}}}
    )
    kg.add_table(save("ZIP,In stock,seen,price\n10115,yes,2027-01-04,0.10\n"), "sale")
    seen = datetime(2027, 1, 4, tzinfo=UTC)
    assert fields(kg) == [{"zip": "10115", "in_stock": True, "seen": seen, "price": Decimal("0.1")}]


def test_a_dry_run_tells_what_would_happen_and_stores_nothing(kg, save):
    kg.add_table(save(SALES), "sale", key="order")
    before = kg.log()
    trial = kg.add_table(save(SALES.replace("3.5", "4.5")), "sale", key="order", dry_run=True)
    assert counts(trial) == (0, 1, 1, 0)
    assert [each.type for each in trial.columns] == ["text", "text", "integer", "number", "date"]
    assert trial.facts[0]["payload"]["price"] == 4.5
    assert kg.log() == before


ROWS = [
    {"code": "12", "n": 1, "x": 0.5, "day": date(2027, 1, 4), "at": datetime(2027, 1, 4, 9, tzinfo=UTC),
     "tags": [2, 1, 2]},
    {"code": "13", "price": Decimal("0.10"), "box": {"w": 1.5}},
]  # fmt: skip


@pytest.mark.parametrize("kind", ["arrow", "polars", "lazy", "pandas", "parquet"])
def test_frames_and_parquet_keep_their_types_and_come_back_whole(kg, tmp_path, kind):
    arrow = pa.table({name: [row.get(name) for row in ROWS] for name in ROWS[0] | ROWS[1]})
    (folder := tmp_path / "year=2027 [a]*").mkdir()
    pyarrow.parquet.write_table(arrow, folder / "sales.parquet")
    source = {
        "arrow": arrow,
        "polars": pl.from_arrow(arrow),
        "lazy": pl.from_arrow(arrow).lazy(),
        "pandas": arrow.to_pandas().set_index("code"),
        "parquet": folder / "sales.parquet",
    }[kind]
    assert counts(kg.add_table(source, "sale", key="code")) == (2, 0, 0, 0)
    assert fields(kg) == ROWS
    assert counts(kg.add_table(arrow, "sale", key="code")) == (0, 0, 2, 0)
    frame = kg.table("sale")
    assert frame.to_arrow()["tags"].to_pylist() == frame.to_polars()["tags"].to_list() == [[2, 1, 2], None]
    assert frame.to_pandas()["tags"][0] == [2, 1, 2]


def test_a_frames_gaps_are_absent_and_its_numbers_name_entities(kg):
    frame = pd.DataFrame(
        {"shop": [1, np.nan], "day": ["2027-01-04", None], "at": [pd.NaT, pd.NaT], "n": [1, 2]}
    )
    kg.add_table(frame, "sale", subject="shop", timestamp="day")
    assert fields(kg) == [{"shop": 1, "day": date(2027, 1, 4), "n": 1}, {"n": 2}]
    assert [row["subject"] for row in kg.table("sale")] == ["iri://entity/1", None]


def test_arrays_of_mixed_values_stay_whole_as_json(kg):
    kg.add_many([{"v": [1, "a"], "w": [1, 2.5]}, {"v": [], "w": []}], type="t")
    assert kg.table("t").to_polars().select("v", "w").rows() == [('[1, "a"]', [1.0, 2.5]), ("[]", [])]


def test_streams_and_compressed_files(kg, tmp_path):
    (tmp_path / "sales.CSV.gz").write_bytes(gzip.compress(SALES.encode()))
    kg.add_table(tmp_path / "sales.CSV.gz", "a")
    kg.add_table(io.StringIO(SALES), "b", format="csv")
    kg.add_table(io.BytesIO(SALES.encode()), "c", name="sales.csv")
    assert fields(kg, "a") == fields(kg, "b") == fields(kg, "c") != []


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz", "a.docx"])
def test_a_file_that_is_no_table_is_refused_by_name(kg, save, name):
    with pytest.raises(Invalid, match=name):
        kg.add_table(save("plain words", name), "sale")


def test_the_commands(tmp_path, save):
    def run(*words):
        return invoke(*words, "--store", str(tmp_path / "store"))

    path = str(save(SALES))
    assert "Would add 2 facts." in run("add", path, "--dry-run").out
    assert not (tmp_path / "store").exists()
    assert run("add", path, "--key", "order", "--as", "units=text").out == "Added 2 facts.\n"
    assert json.loads(run("table", "sales", "--where", "shop=north", "--json").out)[0]["units"] == "12"
    assert (
        run("table", "sales", "--format", "csv")
        .out.splitlines()[1]
        .startswith("007,north,12,3.5,2027-01-04,")
    )
    assert "is an option for tables" in run("add", "{}", "--dry-run").err


def test_narrow_floats_and_periods_come_in_as_they_are_printed(kg):
    kg.add_table(
        pd.DataFrame(
            {"x": np.float32([0.1, np.nan]), "month": pd.period_range("2027-01", "2027-02", freq="M")}
        ),
        "sale",
    )
    assert fields(kg) == [{"x": 0.1, "month": "2027-01"}, {"month": "2027-02"}]


def test_a_note_tells_why_a_column_with_numbers_is_text(kg, save):
    added = kg.add_table(save("a,b\nx,1\nx,2\nx,3\nx,open\nx,open\n"), "sale")
    assert added.notes == ["The column 'b' is text, since it holds 'open'."]


def test_a_key_is_the_same_in_any_order_and_as_a_link(kg, save):
    kg.add_table(save("dish,item,kg\nsatay,rice,1\n"), "recipe", key=["dish", "item"], links="item")
    for kilos, options in ((2, {"key": ["item", "dish"], "links": "item"}), (3, {"key": ["dish", "item"]})):
        added = kg.add_table(save(f"dish,item,kg\nsatay,rice,{kilos}\n"), "recipe", **options)
        assert (added.added, added.updated, kg.table("recipe")[0]["kg"]) == (0, 1, kilos)


def test_columns_give_the_period_in_which_a_row_holds(kg, save):
    prices = save("item,euros,since,until\nrice,2,2026-01-01,2026-09-01\nrice,3,2026-09-01,\n")
    kg.add_table(prices, "price", subject="item", valid_from="since", valid_to="until")
    for time, euros in (("2026-05-01", 2), ("2030-01-01", 3)):
        assert [each.payload["euros"] for each in kg.find(type="price", valid_at=time)] == [euros]
    with pytest.raises(Invalid, match=r"valid_from: the column .item. holds"):
        kg.add_table(prices, "price", valid_from="item")


def test_the_command_takes_periods_and_spaced_names_and_notes_a_similar_name(tmp_path, save):
    def add(name):
        table = save(f"item,since\n{name},2026-01-01\n")
        words = "--type", "stock", "--link", "item", "--valid-from", "since"
        return invoke("add", table, *words, store=tmp_path / "kg")

    assert add("peanut butter").code == 0 and "peanut" in add("Peanut Butter").err
    asked = "ASK { ?row :item ?item }", "-p", "item=<entity:peanut butter>", "--json"
    assert invoke("query", *asked, store=tmp_path / "kg").json["boolean"] is True


def test_a_filter_that_finds_something_gets_no_hint(kg, save):
    kg.add_table(save(SALES), "sale")
    assert kg.why_empty(type="sale", where={"shop": "north"}) == []
