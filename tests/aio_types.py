"""Writes the types of `kg.aio` from the handle's methods: python tests/aio_types.py"""

from pathlib import Path

from graphknow.api import aio
from graphknow.api.operations import methods

FILE = Path(aio.__file__).with_name("aio_types.py")
HEAD = '''"""What `kg.aio` has, for editors and type checkers. Made by tests/aio_types.py."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any, Generic, ParamSpec, TypeVar

from graphknow.api import KnowledgeGraph
from graphknow.model.times import Moment

P = ParamSpec("P")
R = TypeVar("R")


def _awaited(method: Callable[P, R]) -> Callable[P, Coroutine[Any, Any, R]]:
    raise NotImplementedError


class _Called(Generic[P, R]):
    async def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        raise NotImplementedError
'''
OWN = """
    def as_agent(self, name: str) -> Aio:
        raise NotImplementedError

    async def at(self, time: Moment) -> Aio:
        raise NotImplementedError

    async def branch(self, name: str, *, create: bool = True) -> Aio:
        raise NotImplementedError
"""


def text():
    attributes = sorted(methods().keys() - {"as_agent", "at", "branch"})
    groups = sorted({name.partition(".")[0] for name in attributes if "." in name})
    parts, own = [HEAD], ["        self.agent = kg.agent\n"]
    for group in groups:
        members = [name for name in attributes if name.startswith(group + ".")]
        lines = [f"        self.{name.partition('.')[2]} = _awaited(kg.{name})\n" for name in members]
        name, is_called = f"_{group.title()}", group in attributes
        base, call = ("(_Called[P, R])", ", call: Callable[P, R]") if is_called else ("", "")
        parts += [
            f"\n\nclass {name}{base}:\n",
            f"    def __init__(self, kg: KnowledgeGraph{call}) -> None:\n",
            *lines,
        ]
        own.append(f"        self.{group} = {name}(kg{f', kg.{group}.__call__' * is_called})\n")
    own += [
        f"        self.{name} = _awaited(kg.{name})\n"
        for name in attributes
        if "." not in name and name not in groups
    ]
    parts.append(f"\n\nclass Aio:\n    def __init__(self, kg: KnowledgeGraph) -> None:\n{''.join(own)}{OWN}")
    return "".join(parts)


if __name__ == "__main__":
    FILE.write_text(text(), "utf-8")
