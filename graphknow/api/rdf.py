"""Loaded RDF, exports and the IRI registry."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from graphknow.api.base import Part
from graphknow.model.formats.files import PathLike
from graphknow.model.times import Duration

if TYPE_CHECKING:
    import rdflib

    from graphknow.api.registry import Registry
    from graphknow.features.rdf.exporting import Exported
    from graphknow.model.results.rdf_change import Changed


class Rdf(Part):
    @property
    def registry(self) -> Registry:
        """Where every IRI lives."""
        from graphknow.api.registry import Registry

        return Registry(self._caller)

    def load(
        self,
        path: PathLike | Sequence[PathLike],
        graph: str | None = None,
        public: bool = False,
        *,
        replace: bool = False,
        format: str | None = None,
        base: str | None = None,
        lenient: bool = False,
        processing_mode: str = "json-ld-1.1",
        rdf_direction: str | None = None,
        wait: Duration | None = None,
        progress: Callable[[float], object] | None = None,
    ) -> Changed:
        """Stores an RDF file, a list of them, or stdin for "-", all or nothing. A repeat changes nothing.

        A quad file keeps its graph names; other triples go to `graph`. `public` lets every agent read the
        graphs. `replace` swaps their loaded RDF for the file's. `lenient`, `processing_mode` and
        `rdf_direction` are for JSON-LD. `progress` is told what fraction of the file has been read.
        """
        from graphknow.features.rdf.loading import load
        from graphknow.features.rdf.reading import source_of
        from graphknow.jsonld.options import Options

        options = Options(base, lenient, processing_mode, rdf_direction)
        source = source_of(path, format, options, progress)
        return load(self._caller, source, graph, public=public, replace=replace, wait=wait)

    def update(
        self,
        sparql: str,
        params: Mapping[str, object] | None = None,
        *,
        graph: str | None = None,
        base: str | None = None,
        wait: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Changed:
        """Changes loaded RDF with SPARQL Update, all or nothing. Only the operator may.

        A pattern outside GRAPH reads and writes `graph`, which is the common graph unless named. With
        `timeout`, it runs in a worker process, as a query does.
        """
        from graphknow.features.rdf.updating import update

        return update(self._caller, sparql, params, graph=graph, base=base, wait=wait, timeout=timeout)

    def export(
        self, path: PathLike, graph: str | None = None, format: str | None = None, *, history: bool = False
    ) -> Exported:
        """Writes one graph, or all that the caller may read, to a file or to stdout for "-".

        Facts and documents are included, and literals are as they were written. The file appears whole or
        not at all. TriG, N-Quads and JSON-LD keep the graph names; the other syntaxes merge the graphs.
        """
        from graphknow.features.rdf.exporting import export

        return export(self._caller, path, graph, format, history)

    def to_rdflib(self, graph: str | None = None, *, history: bool = False) -> rdflib.Graph:
        """A copy of one graph, or of the merge of all that the caller may read."""
        from graphknow.features.rdf.exporting import to_rdflib

        return to_rdflib(self._caller, graph, history)
