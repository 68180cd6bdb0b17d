"""Splits Markdown or plain text into passages: at its headings, and a long section between its blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

LONGEST = 1200
_LONGEST_HEADING = 200
_FRONT_MATTER = re.compile(r"---[ \t]*\n(?=[\w\"'#])(?:.*\n){1,200}?(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
# Where a block that is too long may be cut, the best places first: lines, sentences, words, anywhere.
_CUTS = [
    re.compile(each) for each in (r"(?<=[.!?:]\n)", r"(?<=[.!?] )|(?<=[。！？।])", r"(?<=\n)", r"(?<=\s)")
]


class Passage(NamedTuple):
    """`heading` is the path of headings above the text, as "Setup > Linux"."""

    heading: str
    text: str


def passages_in(text: str) -> Iterator[Passage]:
    for heading, blocks in _sections(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))):
        for passage in _packed(blocks, 0):
            if passage.strip():
                yield Passage(heading, passage.rstrip().lstrip("\n"))


def _sections(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each heading with the source of the blocks under it."""
    # The last line of front matter would underline the line before it.
    if front := _FRONT_MATTER.match(text):
        yield "", [front[0]]
        text = text[front.end() :]
    lines = [line + "\n" for line in text.split("\n")]
    tokens = MarkdownIt("commonmark").enable("table").disable("inline").parse(text)
    path: dict[str, str] = {}
    cuts = [0]

    def section(end: int, is_leaf: bool) -> tuple[str, list[str]]:
        blocks = ["".join(lines[start:stop]) for start, stop in zip(cuts, [*cuts[1:], end], strict=True)]
        # A heading with nothing under it is all that its section says.
        is_bare = is_leaf and path and not any(map(str.strip, blocks))
        return " > ".join(filter(None, path.values())), [path[max(path)]] if is_bare else blocks

    for at, token in enumerate(tokens):
        if token.level or not token.map:
            continue
        if token.type == "heading_open" and len(title := tokens[at + 1].content) <= _LONGEST_HEADING:
            yield section(token.map[0], token.tag <= max(path, default=""))
            path = {tag: each for tag, each in path.items() if tag < token.tag} | {
                token.tag: " ".join(title.split())
            }
            cuts = [token.map[1]]
        else:
            cuts.append(token.map[0])
    yield section(len(lines), True)


def _packed(parts: list[str], depth: int) -> Iterator[str]:
    """Joins parts for as long as they fit, and cuts one that does not fit alone."""
    held = ""
    for part in parts:
        if len(held) + len(part) > LONGEST:
            yield held
            held = ""
        if len(part) <= LONGEST:
            held += part
        elif depth < len(_CUTS):
            yield from _packed(_CUTS[depth].split(part), depth + 1)
        else:
            yield from (part[at : at + LONGEST] for at in range(0, len(part), LONGEST))
    yield held
