"""Streams the records of a JSON file: one value, an array, JSON Lines, or values one after another."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from graphknow.errors import GraphknowError, Invalid, LimitExceeded
from graphknow.formats.files import PathLike, name_of, open_text
from graphknow.model import jsontext, limits

_CHUNK = 2**16
_SMALLEST_WINDOW = 1024
# A parse that stops this close to the end of a window may have met a cut `-Infinity` or `\uXXXX\uXXXX`.
_LONGEST_TOKEN = 12
# Files that were joined with `cat` have their byte order marks between records.
_BLANK = re.compile("[ \t\n\ufeff]*")
# Finds where a refused record ends, and keeps its NaN so that the field can be named.
_LENIENT = json.JSONDecoder(parse_float=str, parse_int=str)


class Place(NamedTuple):
    """Where a record begins. Lines and records count from 1."""

    file: str
    line: int
    number: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line} (record {self.number})"

    def blame(self, error: GraphknowError) -> GraphknowError:
        """`error`, with this place in its message."""
        return type(error)(f"{self}: {error.cause}")


class Record(NamedTuple):
    """`value` is the JSON, or the GraphknowError that refuses it if the records after it can be read."""

    value: Any
    place: Place


def read_records(path: PathLike) -> Iterator[Record]:
    """The records of a file, or of stdin for "-". Raises where the syntax is broken beyond one line."""
    with open_text(path) as file:
        yield from records_in(file, name_of(path))


def records_in(file: TextIO, name: str) -> Iterator[Record]:
    return _Reader(file, name).records()


class _Cursor:
    """A position in a stream of text, with as much look-ahead as is asked for."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._start = 0
        self.line = 1
        self.column = 1

    def peek(self, size: int) -> str:
        if len(self._text) - self._start < size and (more := self._file.read(max(size, _CHUNK))):
            self._text, self._start = self._text[self._start :] + more, 0
        return self._text[self._start : self._start + size]

    def advance(self, size: int) -> None:
        end = self._start + size
        if lines := self._text.count("\n", self._start, end):
            self.line += lines
            self.column = end - self._text.rfind("\n", self._start, end)
        else:
            self.column += size
        self._start = end

    def next_sign(self) -> str:
        """Moves to the next character that is not blank and returns it; "" at the end."""
        while self.peek(1):
            blank = _BLANK.match(self._text, self._start)
            assert blank is not None
            self.advance(blank.end() - self._start)
            if self._start < len(self._text):
                return self._text[self._start]
        return ""

    def skip_line(self) -> int:
        """Moves past the end of the line, and returns the column in which it ended."""
        while self.peek(1) and (end := self._text.find("\n", self._start)) < 0:
            self.advance(len(self._text) - self._start)
        if self.peek(1):
            self.advance(end - self._start)
        return self.column


class _Broken(Exception):
    """The record has no end that can be found, so only the next line can be a place to go on from."""

    def __init__(self, error: GraphknowError, line: int) -> None:
        self.error = error
        self.line = line


class _Reader:
    def __init__(self, file: TextIO, name: str) -> None:
        self._cursor = _Cursor(file)
        self._name = name
        self._count = 0
        self._window = _SMALLEST_WINDOW

    def records(self) -> Iterator[Record]:
        if self._name.lower().endswith((".csv", ".tsv")) and self._cursor.next_sign() not in "[{":
            raise Invalid(f"{self._name}: records are read as JSON, not as a table. Save it as JSON Lines.")
        while self._cursor.next_sign() == "[":
            yield from self._array()
        while self._cursor.next_sign():
            place = self._place()
            try:
                value = self._value()
            except _Broken as broken:
                value = self._give_up_line(broken, place)
            yield Record(value, place)

    def _place(self) -> Place:
        self._count += 1
        return Place(self._name, self._cursor.line, self._count)

    def _array(self) -> Iterator[Record]:
        cursor = self._cursor
        cursor.advance(1)
        sign = cursor.next_sign()
        while sign != "]":
            place = self._place()
            try:
                yield Record(self._value(), place)
            except _Broken as broken:
                raise place.blame(broken.error) from None
            if (sign := cursor.next_sign()) == ",":
                cursor.advance(1)
                if cursor.next_sign() == "]":
                    raise place.blame(_syntax(cursor.line, cursor.column, "A comma stands before ']'"))
            elif sign != "]":
                raise place.blame(
                    _syntax(cursor.line, cursor.column, "Expecting ',' or ']' after the record")
                )
        cursor.advance(1)

    def _value(self) -> Any:
        """Parses a window of the text, which doubles until it holds the record."""
        size = self._window
        self._window = _SMALLEST_WINDOW
        while True:
            text = self._cursor.peek(size)
            sure_until = size - _LONGEST_TOKEN if len(text) == size else size
            try:
                value, end = _parse(text)
                if end <= sure_until:
                    break
            except json.JSONDecodeError as error:
                cut_short = len(text) == size and error.msg.startswith("Unterminated string")
                if error.pos <= sure_until and not cut_short:
                    raise self._broken_at(error) from None
            except LimitExceeded as error:
                raise _Broken(error, self._cursor.line) from None
            if size > limits.RECORD_BYTES:
                raise _Broken(jsontext.too_large(), self._cursor.line)
            size = min(size * 2, limits.RECORD_BYTES + _LONGEST_TOKEN)
        self._cursor.advance(end)
        self._window = max(min(end * 2, limits.RECORD_BYTES), _SMALLEST_WINDOW)
        return value

    def _broken_at(self, error: json.JSONDecodeError) -> _Broken:
        line = self._cursor.line + error.lineno - 1
        column = error.colno + (self._cursor.column - 1 if error.lineno == 1 else 0)
        return _Broken(_syntax(line, column, jsontext.problem(error)), line)

    def _give_up_line(self, broken: _Broken, place: Place) -> GraphknowError:
        """The error of a broken line. Raises it if the record seems to go on below, as no guess is safe."""
        cursor = self._cursor
        indent = cursor.column
        end = cursor.skip_line()
        sign = cursor.next_sign()
        if sign and (sign in '"}],' or cursor.column > indent):
            raise place.blame(broken.error) from None
        if broken.line == place.line:
            return broken.error
        return _syntax(place.line, end, "The line ends inside the record")


def _parse(text: str) -> tuple[Any, int]:
    try:
        return jsontext.parse_next(text, 0)
    except GraphknowError as refusal:
        try:
            value, end = _LENIENT.raw_decode(text)
        except RecursionError:
            raise refusal from None
        try:
            jsontext.capture(value)
        except GraphknowError as named:
            return named, end
        return refusal, end


def _syntax(line: int, column: int, problem: str) -> Invalid:
    return Invalid(
        f"broken JSON at line {line}, column {column}: {problem}. "
        "Mend it there: a file holds JSON objects, in an array or one after another."
    )
