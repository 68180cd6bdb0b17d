"""Schemas, shapes and validation."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from graphknow.api.base import Part

if TYPE_CHECKING:
    from graphknow.features.checking.report import Report
    from graphknow.features.checking.schemas import Schema
    from graphknow.features.checking.shapes import ShapeFile
    from graphknow.model.formats.files import PathLike
    from graphknow.model.times import Duration


class Schemas(Part):
    """The JSON Schemas that payloads must fit. Everyone lists them; only the operator changes them."""

    def add(self, type: str, schema: Mapping[str, Any] | PathLike) -> Schema:
        """Registers a schema, given as a dict or a file, as the newest version of a type.

        Older versions stay, for facts that name one. `.breaks` tells what their readers will not expect.
        """
        from graphknow.features.checking import schemas

        return schemas.add(self._caller, type, schema)

    def list(self, type: str | None = None) -> builtins.list[Schema]:
        """Every version, of one type or of all, oldest first."""
        from graphknow.features.checking import schemas

        return schemas.listed(self._caller, type)

    def remove(self, name: str) -> builtins.list[Schema]:
        """Removes the version with this IRI, or all the versions of this type. Stored facts stay."""
        from graphknow.features.checking import schemas

        return schemas.remove(self._caller, name)


class Shapes(Part):
    """The SHACL shapes that gate writes. Everyone lists them; only the operator changes them."""

    def add(
        self,
        path: PathLike | None = None,
        *,
        text: str | None = None,
        name: str | None = None,
        validate_only: bool = False,
    ) -> ShapeFile:
        """Adds the shapes in a Turtle file, or in `text`. `.broken` counts the stored nodes that break them.

        With `validate_only` they refuse no write, and may use all of SHACL. Adding a name again
        replaces its shapes.
        """
        from graphknow.features.checking import shapes

        return shapes.add(self._caller, path, text, name, validate_only)

    def list(self) -> builtins.list[ShapeFile]:
        """The shapes that were added, oldest first."""
        from graphknow.features.checking import shapes

        return shapes.listed(self._caller)

    def remove(self, name: str) -> ShapeFile:
        """Removes the shapes that were added under this name."""
        from graphknow.features.checking import shapes

        return shapes.remove(self._caller, name)


class Checking(Part):
    @property
    def schemas(self) -> Schemas:
        return Schemas(self._caller)

    @property
    def shapes(self) -> Shapes:
        return Shapes(self._caller)

    def validate(
        self,
        graph: str | None = None,
        *,
        inference: Literal["none", "rdfs"] = "none",
        timeout: Duration | None = None,
    ) -> Report:
        """Checks the live data that the caller may read, or one graph of it, against every shape.

        Links may lead into any graph that the caller may read. "rdfs" first adds what RDFS entails. With
        `timeout`, it runs in a worker process, as a query does.
        """
        from graphknow.features.checking import validation

        return validation.validate(self._caller, graph, inference, timeout)
