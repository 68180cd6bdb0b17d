"""The YAML at the head of a note, typed as Obsidian types it.

PyYAML only parses: its own typing is YAML 1.1, where `no` is false and 12:30 is 750.
"""

from __future__ import annotations

import math
import re
from datetime import date, datetime
from typing import Any

import yaml

from graphknow.errors import Invalid, shown

LONGEST = 100_000
_MOST_VALUES = 10_000
_DEEPEST = 32

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(r"\s*---[ \t]*\n[\w-]+:\s")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
# A leading zero or plus marks a postcode or a telephone number, which stays text.
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?P<time>[T ][0-9]{2}:[0-9]{2}\S*)?")


def split(text: str) -> tuple[dict[str, Any], str]:
    """The properties and the body of a note. Raises Invalid if the front matter is broken."""
    block = _BLOCK.match(text)
    if block is None:
        if _OPENING.match(text):
            raise Invalid("the front matter has no closing ---")
        return {}, text
    source = block[1]
    if len(source) > LONGEST:
        raise Invalid(f"the front matter has over {LONGEST:,} characters")
    # Obsidian also reads JSON, which is YAML unless tabs indent it.
    if source.lstrip().startswith("{"):
        source = source.replace("\t", " ")
    try:
        root = yaml.compose(source, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        lines_above = text.count("\n", 0, block.start(1))
        line = lines_above + 1 + (error.problem_mark.line if error.problem_mark else 0)
        raise Invalid(f"the front matter is broken at line {line} ({error.problem})") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise Invalid("the front matter holds a control character, or an escape of no character") from None
    except RecursionError:
        raise Invalid("the front matter is nested too deeply") from None
    properties = {} if root is None else _Reader(source).value(root, 0)
    if not isinstance(properties, dict):
        raise Invalid("the front matter is not a list of `name: value` lines")
    return properties, text[block.end() :]


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = source
        self._values = 0

    def value(self, node: yaml.Node, depth: int) -> Any:
        # YAML aliases let a few lines stand for any number of values.
        self._values += 1
        if self._values > _MOST_VALUES or depth > _DEEPEST:
            raise Invalid(f"the front matter has over {_MOST_VALUES:,} values or {_DEEPEST} levels")
        if isinstance(node, yaml.ScalarNode):
            return _text(node) if node.style else _typed(node.value)
        written = self._source[node.start_mark.index : node.end_mark.index]
        if _is_template_or_link(written):
            return written
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        properties = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise Invalid("a name in the front matter is not text")
            if _text(key) in properties:
                raise Invalid(f"the front matter has {shown(key.value)} twice")
            properties[key.value] = self.value(item, depth + 1)
        return properties


def _text(node: yaml.ScalarNode) -> str:
    # JSON tools write an emoji as two escapes, which PyYAML leaves as two halves.
    try:
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise Invalid("the front matter has an escape that is half a character") from None
    return str(node.value)


def _is_template_or_link(written: str) -> bool:
    """To YAML, an unquoted {{date}} is a map in a map, and [[Note]] a list in a list."""
    return written.startswith("{{") or re.fullmatch(r"\[\[[^\[\]]+\]\]", written) is not None


def _typed(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    if day := _DATE.fullmatch(text):
        try:
            return datetime.fromisoformat(text) if day["time"] else date.fromisoformat(text)
        except ValueError:
            pass
    return text
