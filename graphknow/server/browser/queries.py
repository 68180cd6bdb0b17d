"""The browser's own SPARQL."""

from functools import cache

from graphknow.model.assets import QUERIES


@cache
def text_of(name: str) -> str:
    return (QUERIES / "browser" / f"{name}.rq").read_text(encoding="utf-8").rstrip()
