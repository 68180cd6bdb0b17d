"""Finds the data folders that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent

CONTEXTS = _PACKAGE / "contexts"
SHAPES = _PACKAGE / "shapes"
QUERIES = _PACKAGE / "queries"
