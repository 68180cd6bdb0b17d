"""Schemas, shapes and validation."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from graphknow.declaration import Arg, OneGraph, Part, Timeout, reads, writes
from graphknow.formats.files import PathLike

if TYPE_CHECKING:
    from graphknow.features.constraints.report import Report
    from graphknow.features.constraints.schemas import Schema
    from graphknow.features.constraints.shapes import ShapeFile


class Schemas(Part):
    """The JSON Schemas that payloads must fit. Everyone lists them; only the operator changes them."""

    @writes
    def add(
        self,
        type: Annotated[str, Arg("The type whose payloads must fit it.")],
        schema: Annotated[Mapping[str, Any] | PathLike | type[Any], Arg("A JSON Schema.")],
    ) -> Schema:
        """Registers a schema, given as a dict, a file or a Pydantic model, as the newest version of a type.

        Older versions stay, for facts that name one. `.breaks` lists the changes that could break readers of
        the older versions.
        """
        from graphknow.features.constraints import schemas

        return schemas.add(self._caller, type, schema)

    @reads
    def list(
        self, type: Annotated[str | None, Arg("Only the versions of this type.")] = None
    ) -> builtins.list[Schema]:
        """Every version, of one type or of all, oldest first."""
        from graphknow.features.constraints import schemas

        return schemas.listed(self._caller, type)

    @writes
    def remove(self, name: Annotated[str, Arg("The IRI of a version, or a type.")]) -> builtins.list[Schema]:
        """Removes the version with this IRI, or all the versions of this type. Stored facts stay."""
        from graphknow.features.constraints import schemas

        return schemas.remove(self._caller, name)


class Shapes(Part):
    """The SHACL shapes that gate writes. Everyone lists them; only the operator changes them."""

    @writes
    def add(
        self,
        path: PathLike | None = None,
        *,
        text: Annotated[str | None, Arg("The shapes, as Turtle.", required=True)] = None,
        name: Annotated[
            str | None,
            Arg(
                "What to call them. For a file, the default is its name without the extension.", required=True
            ),
        ] = None,
        validate_only: Annotated[bool, Arg("Do not check writes. Only validate uses these shapes.")] = False,
        lenient: Annotated[bool, Arg("Skip the parts that cannot run, and name them.")] = False,
    ) -> ShapeFile:
        """Adds the shapes in a Turtle file, or in `text`. `.broken` counts the stored nodes that break them.

        With `validate_only` they refuse no write, and may use all of SHACL. With `lenient`, a part that
        cannot run is left out and named in `.skipped`. Adding a name again replaces its shapes.
        """
        from graphknow.features.constraints import shapes

        return shapes.add(self._caller, path, text, name, validate_only, lenient)

    @reads
    def list(self) -> builtins.list[ShapeFile]:
        """The shapes that were added, oldest first."""
        from graphknow.features.constraints import shapes

        return shapes.listed(self._caller)

    @writes
    def remove(self, name: Annotated[str, Arg("The name that they were added under.")]) -> ShapeFile:
        """Removes the shapes that were added under this name."""
        from graphknow.features.constraints import shapes

        return shapes.remove(self._caller, name)


class RulesApi(Part):
    @property
    def schemas(self) -> Schemas:
        return Schemas(self._caller)

    @property
    def shapes(self) -> Shapes:
        return Shapes(self._caller)

    @reads
    def validate(
        self,
        graph: OneGraph = None,
        *,
        inference: Annotated[
            Literal["none", "rdfs"], Arg("With rdfs, first add what RDFS entails.")
        ] = "none",
        timeout: Timeout = None,
    ) -> Report:
        """Checks the live data that the caller may read, or one graph of it, against every shape.

        Links may lead into any graph that the caller may read. "rdfs" first adds what RDFS entails. With
        `timeout`, it runs in a worker process, as a query does.
        """
        from graphknow.features.constraints.validate import validate

        return validate(self._caller, graph, inference, timeout)
