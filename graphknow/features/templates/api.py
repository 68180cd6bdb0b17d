"""Named queries with parameters."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from graphknow.declaration import Arg, Infer, Mark, Params, Part, Scenario, ValidAt, reads, writes
from graphknow.features.queries.api import QueryTimeout
from graphknow.formats.files import PathLike

if TYPE_CHECKING:
    from graphknow.model.templates import Template


class Templates(Part):
    """Named SPARQL queries with parameters. Everyone runs them; only the operator adds and removes them."""

    @writes
    def add(
        self,
        path: PathLike | None = None,
        *,
        text: Annotated[str | None, Arg("The query, with its comments.", required=True)] = None,
        name: Annotated[
            str | None, Arg("What to call it. For a file, the default is its name.", required=True)
        ] = None,
    ) -> Template:
        """Keeps the query in an .rq file, or in `text`, in the store. Adding a name again replaces it."""
        from graphknow.features.templates import templates

        return templates.add(self._caller, path, text, name)

    @reads
    def get(self, name: Annotated[str, Arg("A template's name.")]) -> Template:
        """One template, with its purpose, parameters and SPARQL."""
        from graphknow.features.templates import templates

        return templates.get(self._caller, name)

    @reads
    def list(self) -> builtins.list[Template]:
        """The built-in templates and the store's own, by name."""
        from graphknow.features.templates import templates

        return templates.listed(self._caller)

    @writes
    def remove(self, name: Annotated[str, Arg("A template's name.")]) -> Template:
        """Removes a template that was added to the store."""
        from graphknow.features.templates import templates

        return templates.remove(self._caller, name)

    @Mark(reads=True, form="query", name="run")
    def run(
        self,
        name: Annotated[str, Arg("A template's name.", key="template")],
        params: Params = None,
        *,
        valid_at: ValidAt = None,
        scenario: Scenario = None,
        infer: Infer = None,
        timeout: QueryTimeout = None,
    ) -> Any:
        """As `kg.run`, with the options of `query`."""
        from graphknow.features.templates import templates

        caller = self._caller.asking(valid_at, scenario).inferring(infer)
        return templates.run(caller, name, {} if params is None else params, timeout)

    def bind(self, name: str, params: Mapping[str, object] | None = None) -> dict[str, Any]:
        """The arguments with which `query` would run this template: `sparql`, `params` and `history`."""
        template, caller = self.get(name), self._caller
        values = template.bound(params or {}, caller.agent, caller.now())
        return {"sparql": template.sparql, "params": values, "history": template.history}


class TemplatesApi(Part):
    @property
    def templates(self) -> Templates:
        return Templates(self._caller)

    def run(self, template: str, **params: object) -> Any:
        """Runs a template, and answers as `query` does. A missing or misspelt parameter is an error."""
        return self.templates.run(template, params)
