"""What to try next when a call finds nothing, or names an entity in a new spelling."""

from __future__ import annotations

import re

from graphknow.api import KnowledgeGraph
from graphknow.integrations.mcp.replies import reworded, some
from graphknow.integrations.mcp.tool import Json

_MOST = 5
_LONGEST_NAME = 100


def of_filters(kg: KnowledgeGraph, filters: Json) -> list[str]:
    """Why `find` has nothing under these filters. There may be no answer."""
    if not filters:
        return ["The store holds nothing live that you may read."]
    return some(map(reworded, kg.why_empty(**filters)), _MOST) + of_name(kg, filters.get("subject"))


def of_query(kg: KnowledgeGraph, sparql: str, history: bool) -> list[str]:
    return some(map(reworded, kg.why_empty(sparql, history=history)), _MOST)


def of_name(kg: KnowledgeGraph, name: str | None) -> list[str]:
    """Models write "Acme Corp" where another wrote "acme_corp", and the store keeps the two apart."""
    if not name or ":" in name or len(name) > _LONGEST_NAME or not (words := re.findall(r"[^\W_]+", name)):
        return []
    joined = (joint.join(words) for joint in "_- ")
    spellings = dict.fromkeys(case(each) for each in joined for case in (str.lower, str.title, str.upper))
    known = next((each for each in spellings if each != name and kg.find(subject=each, limit=1)), None)
    return [f"There are facts about {known!r}, which is a different entity from {name!r}."] if known else []
