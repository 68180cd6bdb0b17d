"""Tables as people save them give the same facts as clean ones, or a message that names the cause."""

from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pytest

import graphknow
from graphknow import Invalid
from graphknow.model.values import restored

CLEAN = (
    "sku,name,units,price,day\n007,Café,1200,1234.5,2027-01-04\n"
    "008,Nut,,0.75,2027-01-20\n009,Bolt,-4,2,2027-01-21\n"
)
PAYLOADS = [
    {"sku": "007", "name": "Café", "units": 1200, "price": 1234.5, "day": "2027-01-04"},
    {"sku": "008", "name": "Nut", "price": 0.75, "day": "2027-01-20"},
    {"sku": "009", "name": "Bolt", "units": -4, "price": 2.0, "day": "2027-01-21"},
]
GERMAN = (
    "sku;name;units;price;day\n007;Café;1.200;1.234,5;04.01.2027\n"
    "008;Nut;;0,75;20.01.2027\n009;Bolt;-4;2;21.01.2027"
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.csv"
    with graphknow.open() as kg:

        def facts(content, **options):
            if isinstance(content, str):
                path.write_bytes(content.encode(options.get("encoding", "utf-8")))
            added = kg.add_table(path if isinstance(content, str) else content, "t", dry_run=True, **options)
            assert added.added == len(added.facts)
            return added.facts

        yield facts


def payloads(facts):
    return repr([fact["payload"] for fact in facts])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("é", "e\u0301"),
        CLEAN.replace("\n", ",\n\n,,,,,\n  \n"),
        "Sales, north,,,\n\n" + CLEAN,
        "sep=;\n# Exported: today\n" + GERMAN,
        "Item,,Amounts,,Time\n" + CLEAN,
        CLEAN + "Total,,1196,1237.25,\n\nSource: the till\n",
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("1200", '"1,200"').replace("-4", "(4)").replace(",,", ",n/a,"),
        CLEAN.replace("1200", "1200.0").replace("-4", "−4").replace(",,", ",NaN,"),
        CLEAN.replace("2027-01-04", "1/4/2027").replace("2027-01-20", "01/20/2027"),
        CLEAN.replace("2027-01-04", "4 Jan 2027"),
    ],
)
def test_the_same_table_in_another_form(read, text):
    assert payloads(read(text)) == repr(PAYLOADS)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["12", "007"], {}, ["12", "007"]),
        (["+4930123456"], {}, ["+4930123456"]),
        (["192.168.100.200"], {}, ["192.168.100.200"]),
        (["12E3", "5"], {}, ["12E3", "5"]),
        (["NA", "DE"], {}, ["NA", "DE"]),
        (["1e-05", "1.234"], {}, [1e-05, 1.234]),
        (["12345678901234567890"], {}, [12345678901234567890]),
        (["0.12345678901234567891"], {}, [Decimal("0.12345678901234567891")]),
        (["TRUE", "false"], {}, [True, False]),
        (["2027-01-04", "1/20/2027 12:30 AM"], {}, [datetime(2027, 1, 4), datetime(2027, 1, 20, 0, 30)]),
        (["2027-01-04T10:00:00Z"], {}, [datetime(2027, 1, 4, 10, tzinfo=UTC)]),
        (["01/04/2027"], {"dates": "day-first"}, [date(2027, 4, 1)]),
        (["01/04/27"], {"dates": "month-first"}, [date(2027, 1, 4)]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["$1,200.50", "-$3"], {"types": {"v": "number"}}, [1200.5, -3.0]),
        (["46391"], {"types": {"v": "date"}}, [date(2027, 1, 4)]),
        (["04-Jan-27"], {}, [date(2027, 1, 4)]),
        (["20270104"], {"types": {"v": "date"}}, [date(2027, 1, 4)]),
        (["1.10"], {"types": {"v": "text"}}, ["1.10"]),
        (["Café"], {"encoding": "cp1252"}, ["Café"]),
    ],
)
def test_a_columns_values(read, cells, options, values):
    facts = read("k,v\n" + "".join(f'a,"{cell}"\n' for cell in cells), **options)
    found = [restored(fact["payload"]["v"], fact.get("payload_types", {}).get("/v")) for fact in facts]
    assert repr(found) == repr(values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k,v\na,01/04/2027\n", "column 'v': '01/04/2027' may be read day first.*--dates"),
        ("k,v\na,13/04/2027\nb,04/13/2027\n", "may be read day first"),
        ('k,v\na,"1,234"\n', "'1,234' is one number.*--decimal"),
        ("k;v\na;1.234\n", "'1.234' is one number.*--decimal"),
        ("k,v\na,3 kg\nb,4 kg\n", "'3 kg' is a number with a unit.*--as v=number"),
        ("k,v\na,1\n\nb,#DIV/0!\n", "row 4, column 'v': '#DIV/0!' is not a number"),
        ("k,v\na,1\nb,2\nc,about 3\n", "row 4, column 'v'.*--as v=text"),
        ("k,v\na,2027-02-30\n", "row 2, column 'v': '2027-02-30' is not a date"),
        ('k,v\na,"open\nb,2\n', "row 2: broken quoting"),
        ("k,sold_on\na,46391\n", "46391 may be a date as spreadsheets count days"),
        ("k,k\n1,2\n", "2 columns are named 'k'"),
        ("a,1.5\nb,2.5\n", "row 1: '1.5' looks like a value.*--header"),
        ("\n\n", "it is empty"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_place_and_cure(read, text, message):
    with pytest.raises(Invalid, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (",name\n0,a\n1,b\n", {}, [{"column1": 0, "name": "a"}, {"column1": 1, "name": "b"}]),
        ("Staff,,\na,b,c\nx,,\ny,,\n", {}, [{"a": "x"}, {"a": "y"}]),
        ("land,2026\nDE,5\n", {}, [{"land": "DE", "2026": 5}]),
        ("a,1.5\n", {"header": 0}, [{"column1": "a", "column2": 1.5}]),
        ("name\nAnn; Bo\nCy\n", {}, [{"name": "Ann; Bo"}, {"name": "Cy"}]),
        ('k\tv\na\t"Yes," he said\n', {}, [{"k": "a", "v": '"Yes," he said'}]),
        ("a,b,c\nx,1\ny\n", {"header": 1}, [{"a": "x", "b": 1}, {"a": "y"}]),
        (
            "firm,staff\nShell,5\nTotal,7\n",
            {},
            [{"firm": "Shell", "staff": 5}, {"firm": "Total", "staff": 7}],
        ),
    ],
)
def test_tables_of_unusual_shapes(read, text, options, expected):
    assert payloads(read(text, **options)) == repr(expected)


def test_a_workbook(read, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Only a note"])
    sheet = book.create_sheet("Sales")
    rows = [[*map(row.get, list(PAYLOADS[0])[:-1]), date.fromisoformat(row["day"])] for row in PAYLOADS]
    for row in ([], ["Sales"], list(PAYLOADS[0]), *rows):
        sheet.append([None, *row])
    book.save(path)
    facts = read(path)
    assert payloads(facts) == repr(PAYLOADS)
    assert facts[0]["provenance"] == {"table": "book.xlsx", "sheet": "Sales", "row": 4}
    book.copy_worksheet(sheet)["E5"] = "#REF!"
    book.save(path)
    with pytest.raises(Invalid, match=r"'Sales', 'Sales Copy'\. Choose one with sheet="):
        read(path)
    with pytest.raises(Invalid, match="sheet 'Sales Copy', row 5, column 'price': '#REF!'"):
        read(path, sheet="Sales Copy")


@pytest.mark.parametrize("type", ["integer", "decimal", "number"])
@pytest.mark.parametrize("cell", ["12e45678", "1e9999999999999999999999"])
def test_a_hash_is_no_number_with_an_exponent(read, cell, type):
    assert read("k,v\na,12E3\nb,007\n", types={"v": type})[0]["payload"]["v"] == 12_000
    with pytest.raises(Invalid, match=f"row 2, column 'v': '{cell}' is not a number"):
        read(f"k,v\na,{cell}\n", types={"v": type})
