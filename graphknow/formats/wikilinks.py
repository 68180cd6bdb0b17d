"""The links and tags in a note's Markdown, and the files that links mean."""

from __future__ import annotations

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, reference
from markdown_it.rules_inline import StateInline

WIKILINK = re.compile(r"(!?)\[\[([^\[\]\n]{1,1000})\]\]")
_TAG = re.compile(r"(?<!\S)#([^\s!-,.:-@\[-^`{-~]+)")
_RAW_HTML = re.compile(r"<(/?)(?:style|script|pre|code)\b", re.IGNORECASE)
# A footnote, or a label before a wikilink or a tag, looks like the definition of a reference.
_NO_DEFINITION = re.compile(r"\[(?:\^|[^\]]*\]:\s*(?:!?\[\[|#))")
# Each level of a list counts twice.
_DEEPEST = 200
_OUTSIDE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")


class Link(NamedTuple):
    """`target` is empty for a link to a heading of the same note."""

    target: str
    embedded: bool


def link_of(match: re.Match[str]) -> Link:
    # In a table the bar before an alias is written \|.
    target = match[2].partition("|")[0].removesuffix("\\").partition("#")[0]
    return Link(target.strip(), bool(match[1]))


def is_in_tag(character: str) -> bool:
    """Letters of any script, digits, emoji, and _ - /."""
    if character.isascii():
        return character.isalnum() or character in "_-/"
    return unicodedata.category(character)[0] not in "PZ"


def _wikilink_or_tag(state: StateInline, silent: bool) -> bool:
    found: Link | str
    if match := WIKILINK.match(state.src, state.pos, state.posMax):
        found, state.pos = link_of(match), match.end()
    elif (match := _TAG.match(state.src, state.pos, state.posMax)) and (
        found := "".join(takewhile(is_in_tag, match[1]))
    ):
        state.pos += 1 + len(found)
    else:
        return False
    if not silent:
        state.push("obsidian", "", 0).meta = {"found": found}
    return True


def _definition(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    at = state.bMarks[start] + state.tShift[start]
    return not _NO_DEFINITION.match(state.src, at, state.eMarks[start]) and reference(
        state, start, end, silent
    )


# Apart, since lists nest far deeper than brackets can at a fair cost.
_BLOCKS = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST}).disable("inline")
_BLOCKS.block.ruler.at("reference", _definition)
_INLINE = MarkdownIt("commonmark").disable("emphasis")
_INLINE.inline.ruler.before("link", "obsidian", _wikilink_or_tag)


def scan(body: str) -> tuple[list[Link], list[str]]:
    """The links into the vault and the #tags that stand outside code."""
    if "[" not in body and "#" not in body:
        return [], []
    definitions: dict[str, Any] = {}
    blocks = _BLOCKS.parse(body, definitions)
    # Past its limit the parser drops the rest of the note.
    is_cut = any(block.level >= _DEEPEST - 1 for block in blocks)
    texts = body.split("\n") if is_cut else [block.content for block in blocks if block.type == "inline"]
    found = [each for text in texts for each in _found_in(text, definitions)]
    tags = [each for each in found if isinstance(each, str) and not each.isdigit()]
    return [each for each in found if isinstance(each, Link)], tags


def links_in(value: str) -> list[Link]:
    """Those of a property, which is not Markdown but for its links."""
    if "](" in value:
        return [each for each in _found_in(value, {}) if isinstance(each, Link)]
    return [link_of(match) for match in WIKILINK.finditer(value)]


def is_one_link(value: str) -> bool:
    return bool(WIKILINK.fullmatch(value) or re.fullmatch(r"!?\[[^\[\]]*\]\([^\[\]]*\)", value))


def _found_in(text: str, definitions: dict[str, Any]) -> Iterator[Link | str]:
    raw: list[Link | str] | None = None
    for token in _INLINE.parseInline(text, definitions)[0].children or ():
        if token.type == "html_inline" and (element := _RAW_HTML.match(token.content)):
            raw = None if element[1] else raw or []
        elif token.type == "obsidian" and raw is not None:
            raw.append(token.meta["found"])
        elif token.type == "obsidian":
            yield token.meta["found"]
        elif token.type in ("link_open", "image"):
            address = str(token.attrs.get("href") or token.attrs.get("src") or "")
            if not _OUTSIDE.match(address):
                yield Link(unquote(address.partition("#")[0]), token.type == "image")
    # An element that never ends was only a word in angle brackets.
    yield from raw or ()


def note_name(path: str) -> str:
    """A path as links and IRIs spell it: without .md, and composed, which macOS file names are not."""
    return unicodedata.normalize("NFC", path[:-3] if path.lower().endswith(".md") else path)


class Resolver:
    """Finds the file that a link means: by its path, else the nearest of that name, else by an alias."""

    def __init__(self, paths: Iterable[str], aliases: Mapping[str, str]) -> None:
        self._by_ending: defaultdict[str, list[str]] = defaultdict(list)
        self._by_path: dict[str, str] = {}
        for name in sorted(map(note_name, paths), key=lambda name: (name.count("/"), name)):
            self._by_path.setdefault(name.casefold(), name)
            parts = name.casefold().split("/")
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(name)
        self._by_alias = {note_name(alias).casefold(): note_name(path) for alias, path in aliases.items()}

    def resolve(self, target: str, source: str) -> str:
        """The name of the file, or of the note that the link would create."""
        if not target:
            return note_name(source)
        name = note_name(target)
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(note_name(source)), name)).lstrip("/")
        if name.startswith(("./", "../", "/")):
            return self._by_path.get(beside.casefold(), beside)
        key = name.casefold()
        return (
            self._by_path.get(key)
            or self._by_path.get(beside.casefold())
            or next(iter(self._by_ending.get(key, ())), None)
            or self._by_alias.get(key, name)
        )
