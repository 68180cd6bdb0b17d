"""Loaded RDF, and exports."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from typing import IO, TYPE_CHECKING, Annotated, Any

from graphknow.declaration import (
    LOCAL,
    Arg,
    Base,
    History,
    Infer,
    Lenient,
    Mark,
    OneGraph,
    Params,
    Part,
    RdfDirection,
    Sparql,
    TargetGraph,
    Timeout,
    Wait,
    writes,
)
from graphknow.errors import Invalid
from graphknow.formats.files import PathLike

if TYPE_CHECKING:
    import rdflib
    from rdflib import Graph as RdflibGraph

    from graphknow.features.rdf.export import Exported
    from graphknow.model.results.rdf_change import Changed

Syntax = Annotated[
    str | None,
    Arg("turtle, trig, ntriples, nquads, rdfxml or jsonld. Default: by the file's name.", "SYNTAX"),
]


class RdfApi(Part):
    @Mark(reads=False, form="upload")
    def load(
        self,
        path: PathLike | Sequence[PathLike] | IO[Any] | RdflibGraph | bytes | None = None,
        graph: TargetGraph = None,
        public: Annotated[bool, Arg("Let every agent read the graph.")] = False,
        *,
        text: Annotated[str | None, LOCAL] = None,
        replace: Annotated[bool, Arg("Swap the graph's loaded RDF for this, in one step.")] = False,
        format: Syntax = None,
        base: Base = None,
        lenient: Lenient = False,
        processing_mode: Annotated[str, Arg("json-ld-1.1 or json-ld-1.0.")] = "json-ld-1.1",
        rdf_direction: RdfDirection = None,
        wait: Wait = None,
        progress: Callable[[float], object] | None = None,
    ) -> Changed:
        """Stores an RDF file, a list of them, or stdin for "-", all or nothing. A repeat changes nothing.

        It also takes a stream, an rdflib graph, or `text`, which is Turtle unless `format` says otherwise.
        A quad file keeps its graph names; other triples go to `graph`. `public` lets every agent read the
        graphs. `replace` swaps their loaded RDF for the file's. `lenient`, `processing_mode` and
        `rdf_direction` are for JSON-LD. `progress` is told what fraction of the file has been read.
        """
        from graphknow.features.rdf.load import load, source_of
        from graphknow.jsonld.options import Options

        options = Options(base, lenient, processing_mode, rdf_direction)
        if (path is None) == (text is None) or not isinstance(text, str | None):
            raise Invalid("path: give a file, a stream or an rdflib graph, or else text=.")
        source = source_of(path if text is None else io.StringIO(text), format, options, progress)
        return load(self._caller, source, graph, public=public, replace=replace, wait=wait)

    @writes
    def update(
        self,
        sparql: Sparql,
        params: Params = None,
        *,
        graph: Annotated[
            str | None, Arg("The graph of patterns outside GRAPH. Default: graph:facts.", "NAME")
        ] = None,
        base: Base = None,
        wait: Wait = None,
        timeout: Timeout = None,
        using: Annotated[Sequence[str], Arg("Match patterns in these graphs, as USING does.", "NAME")] = (),
        using_named: Annotated[
            Sequence[str], Arg("Let GRAPH match only these, as USING NAMED does.", "NAME")
        ] = (),
    ) -> Changed:
        """Changes loaded RDF with SPARQL Update, all or nothing, in graphs that the caller may write to.

        A pattern outside GRAPH reads and writes `graph`, which is the common graph unless named. With
        `timeout`, it runs in a worker process, as a query does.
        """
        from graphknow.features.rdf.update import update

        return update(
            self._caller,
            sparql,
            params,
            graph=graph,
            base=base,
            wait=wait,
            timeout=timeout,
            using=using,
            using_named=using_named,
        )

    @Mark(reads=True, form="download")
    def export(
        self,
        path: PathLike,
        graph: OneGraph = None,
        format: Syntax = None,
        *,
        history: History = False,
        infer: Infer = None,
    ) -> Exported:
        """Writes one graph, or all that the caller may read, to a file or to stdout for "-".

        Facts and documents are included, and literals are as they were written. The file appears whole or
        not at all. TriG, N-Quads and JSON-LD keep the graph names; the other syntaxes merge the graphs.
        With `infer`, what follows from these triples is written too, in the default graph.
        """
        from graphknow.features.rdf.export import export

        return export(self._caller.inferring(infer), path, graph, format, history)

    def to_rdflib(
        self, graph: str | None = None, *, history: bool = False, infer: bool | None = None
    ) -> rdflib.Graph:
        """A copy of one graph, or of the merge of all that the caller may read."""
        from graphknow.features.rdf.export import to_rdflib

        return to_rdflib(self._caller.inferring(infer), graph, history)
