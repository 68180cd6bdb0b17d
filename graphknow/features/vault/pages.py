"""The Markdown of exported notes. Free text stands only in code blocks."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import yaml

_WORD = re.compile(r"[^\W_]+")
_LONGEST_NAME = 48
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def file_name(words: str, *identity: str) -> str:
    """Safe on every file system and in a wikilink. The hash keeps apart what is spelled alike."""
    name = " ".join(_WORD.findall(words[: 4 * _LONGEST_NAME]))[:_LONGEST_NAME].strip()
    return f"{name} {sha256(' '.join(identity).encode()).hexdigest()[:10]}".strip()


def tag(text: str) -> str:
    return "-".join(re.findall(r"[\w/-]+", text))


def wikilink(name: str) -> str:
    return f"[[{name}]]"


def code(value: Any) -> str:
    # No line of JSON starts with a backtick. The Templater plug-in would run <% %> even here.
    text = json.dumps(value, ensure_ascii=False, indent=2).replace("<%", r"\u003c%")
    return f"```json\n{text}\n```"


def page(properties: Mapping[str, Any], *blocks: str) -> str:
    # YAML refuses an IRI, which is a subclass of str.
    given = json.loads(
        json.dumps({key: value for key, value in properties.items() if value not in (None, [])})
    )
    head = yaml.dump(given, Dumper=_DUMPER, allow_unicode=True, sort_keys=False, width=2**20)
    return "\n\n".join([f"---\n{head}---", *blocks]) + "\n"
