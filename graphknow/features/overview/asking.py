"""Runs the queries in queries/overview/."""

from __future__ import annotations

from functools import cache
from typing import Any

from graphknow.features.engine import Caller
from graphknow.model.assets import QUERIES


@cache
def _text(name: str) -> str:
    return (QUERIES / "overview" / f"{name}.rq").read_text("utf-8")


def ask(caller: Caller, query: str, history: bool, **params: object) -> Any:
    return caller.query(_text(query), params, history=history)
