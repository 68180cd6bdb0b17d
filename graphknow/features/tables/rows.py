"""Gives a table's columns their types, and turns each row into a fact."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

from graphknow.errors import Invalid, did_you_mean, shown
from graphknow.formats.cells import TYPES, Forms, Style, form_of, is_text, reader_for, text_of, types_option
from graphknow.formats.tables import Row, Table
from graphknow.model.iri import entity_iri
from graphknow.model.iteration import batched
from graphknow.model.jsontext import pointer_step
from graphknow.model.values import simplified

if TYPE_CHECKING:
    from graphknow.validation.json_schema import Subschema

_CHUNK = 4096
_FIELD = re.compile(r"\{([^{}]+)\}")
_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|totale|合计|总计|合計|итого", re.IGNORECASE)
_PYTHON_TYPES = {
    bool: "boolean", int: "integer", float: "number", Decimal: "decimal", datetime: "date-time", date: "date",
    str: "text", list: "array", dict: "object",
}  # fmt: skip
_MOST_NOTES_BELOW = 5


class Options(NamedTuple):
    subject: str | None
    key: str | Sequence[str] | None
    links: str | Sequence[str] | None
    # The column for each of timestamp, valid_from and valid_to.
    times: Mapping[str, str | None]
    types: Mapping[str, str] | None
    dates: str | None
    decimal: str | None


class Column(NamedTuple):
    """`name` is its field in the facts. `example` is its first value."""

    name: str
    type: str
    example: Any = None


class Name(NamedTuple):
    """An entity's name, made of text and the cells at these positions."""

    pattern: str
    positions: list[int]

    def of(self, cells: Sequence[Any]) -> str | None:
        parts = [text_of(cells[at]) for at in self.positions]
        return self.pattern.format(*parts) if all(part not in ("", "NaN", "nan") for part in parts) else None


class Rows:
    """Reads the table once to learn what its columns hold. `fact` then converts any of its rows."""

    def __init__(self, table: Table, type: str, options: Options, schema: Subschema | None) -> None:
        self._table, self._type = table, type
        fields = _fields_of(schema) if schema else {}
        # A column takes the spelling of its field in the schema.
        spelled = {_folded(field): field for field in fields if field not in table.columns}
        self._names = [name if name in fields else spelled.pop(_folded(name), name) for name in table.columns]
        self._subject = None if options.subject is None else self._name(options.subject, "subject")
        self._links = {
            (name := self._name(each, "links")).positions[-1]: name
            for each in _listed(options.links, "links")
        }
        named = (self._names[self._position(each, "key")] for each in _listed(options.key, "key"))
        self.key = sorted(named, key=str.casefold)
        self._times = {
            option: self._position(column, option)
            for option, column in options.times.items()
            if column is not None
        }
        asked = {at: wanted for at, name in enumerate(self._names) if (wanted := fields.get(name))}
        asked |= dict.fromkeys(self._links, "text") | self._asked(options.types)
        self._left_out: set[int] = set()
        self._readers: list[Callable[[Any], Any]] = []
        self.columns: list[Column] = []
        self._choose_readers(options, asked)
        typed = (each for each in self.columns if each.type in ("date", "date-time", "decimal"))
        self._types = {each.name: (pointer_step(each.name), each.type) for each in typed}
        self._origin = {"table": table.name} | ({"sheet": table.sheet} if table.sheet else {})

    def __iter__(self) -> Iterator[Row]:
        """The rows with data."""
        has_data = (lambda cells: any(map(text_of, cells))) if self._table.separator is None else _has_text
        return (row for row in self._table.rows() if has_data(row[1]) and row[0] not in self._left_out)

    def fact(self, number: int, cells: Sequence[Any]) -> dict[str, Any]:
        names = self._names
        if len(cells) != len(names):
            if extra := next(filter(text_of, cells[len(names) :]), None):
                raise Invalid(
                    f"{shown(extra)} stands after the last of the {len(names)} columns. Put a cell that "
                    f"holds {shown(self._table.separator)} in quotes, or name the column in the header."
                )
            cells = [*cells, *[""] * len(names)][: len(names)]
        payload = {}
        for name, read, cell in zip(names, self._readers, cells, strict=True):
            try:
                if (value := read(cell)) is not None:
                    payload[name] = value
            except ValueError as error:
                cure = f"Correct it, or keep the column as text with {types_option(name, 'text')}."
                raise Invalid(f"column {shown(name)}: {error}. {cure}") from None
        fact: dict[str, Any] = {
            "semantic_type": self._type,
            "payload": payload,
            "provenance": {**self._origin, "row": number},
        }
        if self._types and (types := dict([self._types[name] for name in self._types if name in payload])):
            fact["payload_types"] = types
        if self._subject and (subject := self._subject.of(cells)):
            fact["subject"] = subject
        for option, at in self._times.items():
            if names[at] in payload:
                holder = fact if option == "timestamp" else fact.setdefault("context", {})
                holder[option] = payload[names[at]]
        for at, link in self._links.items():
            if isinstance(targets := payload.get(names[at]), list):
                found = (link.of([*cells[:at], each, *cells[at + 1 :]]) for each in targets)
                payload[names[at]] = [_link(target, names[at]) for target in found if target]
            elif target := link.of(cells):
                payload[names[at]] = _link(target, names[at])
        return fact

    def key_of(self, payload: Mapping[str, Any], cells: Sequence[Any]) -> list[str]:
        """It is the same whether or not a column of the key is a link."""
        if missing := [name for name in self.key if name not in payload]:
            raise Invalid(f"column {shown(missing[0])}: it is empty, and is the key. Fill it in.")
        linked = {self._names[at]: at for at in self._links}
        return [text_of(cells[linked[name]] if name in linked else payload[name]) for name in self.key]

    def _position(self, name: object, option: str) -> int:
        for known in (self._table.columns, self._names):
            if name in known:
                return known.index(str(name))
        alike = [at for at, each in enumerate(self._names) if _folded(each) == _folded(str(name))]
        if len(alike) != 1:
            cure = did_you_mean(str(name), self._names) or f" It has {shown(self._names, 300)}."
            raise Invalid(f"{option}: {self._table.place()} has no column {shown(name)}.{cure}")
        return alike[0]

    def _name(self, given: object, option: str) -> Name:
        """From a column, or from a pattern such as customer/{id}."""
        if not isinstance(given, str) or given in self._table.columns or not _FIELD.search(given):
            return Name("{}", [self._position(given, option)])
        parts = _FIELD.split(given)
        pattern = "{}".join(text.replace("{", "{{").replace("}", "}}") for text in parts[::2])
        return Name(pattern, [self._position(column, option) for column in parts[1::2]])

    def _asked(self, types: object) -> dict[int, str]:
        if not isinstance(types := types or {}, Mapping) or any(each not in TYPES for each in types.values()):
            raise Invalid(f"types: expected one of {', '.join(TYPES)} for each column, not {shown(types)}.")
        return {self._position(name, "types"): type for name, type in types.items()}

    def _choose_readers(self, options: Options, asked: dict[int, str]) -> None:
        for option, choices in (("dates", ("day-first", "month-first")), ("decimal", (".", ","))):
            if (given := getattr(options, option)) not in (None, *choices):
                raise Invalid(f'{option}: expected "{choices[0]}" or "{choices[1]}", not {shown(given)}.')
        table = self._table
        if not table.is_typed:
            self._leave_out_footer()
        forms, examples = self._survey(asked)
        natural = [asked.get(at) or each.natural_type() for at, each in enumerate(forms)]
        telling = [each for each, type in zip(forms, natural, strict=True) if type != "text"]
        marks = {mark for each in telling for mark in each.marks}
        orders = {order for each in telling for order in each.orders}
        style = Style(options.decimal, options.dates, marks, orders, table.separator)
        for at, (name, example) in enumerate(zip(self._names, examples, strict=True)):
            try:
                type, read = reader_for(name, forms[at], asked.get(at), style)
            except Invalid as error:
                raise Invalid(f"{table.place()}, column {shown(name)}: {error.cause}") from None
            if table.is_typed:
                if at in asked or (at in self._times.values() and isinstance(example, str)):
                    read = _as_text_first(read)
                else:
                    type, read = _python_type(example), _present
            elif type == "text" and forms[at].is_mostly_typed:
                table.notes.append(
                    f"The column {shown(name)} is text, since it holds {shown(forms[at].examples['text'])}."
                )
            self._readers.append(read)
            with suppress(ValueError):
                example = example if example is None else read(example)
            type = "link" if at in self._links else type
            if not _is_blank(examples[at]) or not name.startswith("column"):
                self.columns.append(Column(name, type, example))
            for option in (option for option, its in self._times.items() if its == at):
                if type not in ("date", "date-time") and not _is_blank(example):
                    raise Invalid(
                        f"{option}: the column {shown(name)} holds {shown(example)}, which is not a date."
                    )

    def _survey(self, asked: Mapping[int, str]) -> tuple[list[Forms], list[Any]]:
        """The forms of each column's cells, and its first value."""
        forms = [Forms() for _ in self._names]
        examples: list[Any] = [None] * len(forms)
        typed = self._table.is_typed
        looked_at = [
            at
            for at in range(len(forms))
            if asked.get(at) != "text" and (not typed or at in asked or at in self._times.values())
        ]
        for chunk in batched(self, _CHUNK):
            columns = zip_longest(*[row[1] for row in chunk], fillvalue="")
            for at, cells in zip(range(len(forms)), columns, strict=False):
                if examples[at] is None:
                    examples[at] = next((cell for cell in cells if not _is_blank(cell)), None)
                if at in looked_at:
                    forms[at].count([cell for cell in cells if type(cell) is str] if typed else cells)
            if not looked_at and all(each is not None for each in examples):
                break
        return forms, examples

    def _leave_out_footer(self) -> None:
        """Lone cells that are set off below a table of several columns are notes. The last row may sum up."""
        last = deque(self, 2 + _MOST_NOTES_BELOW)
        notes: list[Row] = []
        while len(self._names) > 2 and len(last) > 1 and _is_lone_text(last[-1][1]):
            notes.append(last.pop())
            if notes[-1][0] > last[-1][0] + 1 or text_of(notes[-1][1][0]).startswith(("```", "# ")):
                self._left_out.update(number for number, _ in notes)
        for number, cells in reversed(notes):
            if number in self._left_out:
                self._table.notes.append(f"Row {number} was left out as a note: {shown(text_of(cells[0]))}.")
        if len(last) > 1 and self._is_total(*last[-1]):
            self._left_out.add(last[-1][0])
            self._table.notes.append(f"Row {last[-1][0]} was left out, as it holds the totals.")

    def _is_total(self, number: int, cells: Sequence[Any]) -> bool:
        """Whether it says so, and one of its numbers is the sum of those above it."""
        if not any(_TOTAL.fullmatch(text_of(cell).rstrip(":")) for cell in cells):
            return False
        for mark in ".,":
            read = reader_for("", Forms(), "number", Style(mark, None, set(), set(), None))[1]
            for at in (at for at, cell in enumerate(cells) if not is_text(cell)):
                with suppress(ValueError, TypeError):
                    above = math.fsum(read(row[at]) or 0 for n, row in self if n < number and at < len(row))
                    if math.isclose(above, read(cells[at]), rel_tol=1e-6, abs_tol=0.005):
                        return True
        self._table.notes.append(
            f"Row {number} was kept, as its numbers are not the totals of the rows above it."
        )
        return False


def _has_text(cells: Sequence[str]) -> bool:
    return bool("".join(cells).strip())


def _is_blank(cell: Any) -> bool:
    return not text_of(cell)


def _is_lone_text(cells: Sequence[Any]) -> bool:
    return form_of(cells[0]) == "text" and all(map(_is_blank, cells[1:]))


def _link(name: str, column: str) -> dict[str, str]:
    # A name with a colon is resolved with the store's prefixes, later.
    return {"@id": name if ":" in name else str(entity_iri(name, f"column {shown(column)}"))}


def _listed(given: object, option: str) -> Sequence[object]:
    if given is None or isinstance(given, str):
        return [] if given is None else [given]
    if not isinstance(given, list | tuple):
        raise Invalid(f"{option}: expected a column's name or a list of them, not {shown(given)}.")
    return given


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _present(value: Any) -> Any:
    """A frame's value, or None for an empty one. NaN in an array or an object becomes null."""
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, str | int | date | Decimal) or value is None:
        return None if value == "" else value
    if hasattr(value, "ndim"):
        value = simplified(value)[0]
    if isinstance(value, list | tuple):
        return [item if isinstance(item, str) else _present(item) for item in value]
    if isinstance(value, dict):
        return {key: item if isinstance(item, str) else _present(item) for key, item in value.items()}
    return value


def _as_text_first(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Lets a reader of typed-in cells take a frame's values."""

    def read_value(cell: Any) -> Any:
        value = _present(cell)
        if value is None or isinstance(value, list | dict):
            return value
        return read(value if isinstance(value, float | Decimal) else str(value))

    return read_value


def _python_type(value: Any) -> str:
    value = _present(value)
    return next((name for kind, name in _PYTHON_TYPES.items() if isinstance(value, kind)), "text")


def _fields_of(schema: Subschema) -> dict[str, str | None]:
    """The fields of a schema, each with the type of column that it asks for."""
    parts = [part for each in _alternatives(schema) for part in each.parts.get("properties", {}).items()]
    return {str(name): _type_asked(_alternatives(field)) for name, field in parts}


def _alternatives(schema: Subschema) -> list[Subschema]:
    return [
        schema,
        *(each for part in schema.under("$ref", "allOf", "anyOf", "oneOf") for each in _alternatives(part)),
    ]


def _type_asked(alternatives: list[Subschema]) -> str | None:
    types: list[str] = []
    for keywords in (each.keywords for each in alternatives):
        stated, choices = keywords.get("type", []), keywords.get("enum", [])
        types += [stated] if isinstance(stated, str) else stated
        types += ["string"] if choices and all(isinstance(each, str | None) for each in choices) else []
        if keywords.get("format") in ("date", "date-time"):
            return str(keywords["format"])
    by_types = {"string": "text", "number string": "decimal", "integer number": "number"}
    named = " ".join(sorted(set(types) - {"null"}))
    return named if named in TYPES else by_types.get(named)
