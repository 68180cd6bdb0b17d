"""JSON-LD documents, their contexts, and frames."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from graphknow.declaration import (
    Arg,
    Base,
    History,
    HoldingGraph,
    Lenient,
    Node,
    Part,
    RdfDirection,
    TargetGraph,
    Wait,
    reads,
    writes,
)
from graphknow.formats.files import PathLike

if TYPE_CHECKING:
    from graphknow.features.documents.contexts import Context
    from graphknow.features.documents.put import Put, PutDocument

Url = Annotated[str, Arg("The name under which documents know the context.")]


class Contexts(Part):
    @writes
    def add(
        self,
        url: Url,
        path: Annotated[
            PathLike | Mapping[str, Any] | None,
            Arg('A JSON object with "@context".', key="context", required=True),
        ] = None,
    ) -> Context:
        """Keeps a copy of a remote context, from a file or a JSON object. Otherwise, downloads `url`.

        Adding a URL again replaces the copy. Stored documents keep the triples that they have.
        """
        from graphknow.features.documents.contexts import add

        return add(self._caller, url, path)

    @writes
    def remove(self, url: Url) -> Context:
        """Stored documents keep their triples; new ones that name the context are refused."""
        from graphknow.features.documents.contexts import remove

        return remove(self._caller, url)

    @reads
    def list(self) -> list[Context]:
        """The contexts that the store keeps."""
        from graphknow.features.documents.contexts import listed

        return listed(self._caller)


class DocumentsApi(Part):
    @writes
    def put(
        self,
        document: Annotated[Mapping[str, Any], Arg("A JSON-LD document.")],
        graph: TargetGraph = None,
        base: Base = None,
        *,
        lenient: Lenient = False,
        rdf_direction: RdfDirection = None,
        wait: Wait = None,
    ) -> PutDocument:
        """Stores a JSON-LD document in place of the one with its id, which stays in history.

        The same content again changes nothing. Input that JSON-LD would silently drop is refused. With
        `lenient`, it is listed in `.dropped` instead. `base` resolves relative ids.
        """
        from graphknow.features.documents.put import put
        from graphknow.jsonld.options import Options

        return put(self._caller, document, graph, Options(base, lenient, rdf_direction=rdf_direction), wait)

    @writes
    def put_many(
        self,
        documents: Annotated[Iterable[Any], Arg("JSON-LD documents.")],
        graph: TargetGraph = None,
        base: Base = None,
        *,
        retract: Annotated[Iterable[str], Arg("The ids of documents to retract.", "ID")] = (),
        lenient: Lenient = False,
        rdf_direction: RdfDirection = None,
        wait: Wait = None,
    ) -> Put:
        """Puts documents and retracts the ids in `retract`, all in one graph and one commit."""
        from graphknow.features.documents.put import put_many
        from graphknow.jsonld.options import Options

        options = Options(base, lenient, rdf_direction=rdf_direction)
        return put_many(self._caller, documents, graph, options, retract=retract, wait=wait)

    @reads
    def frame(
        self,
        id: Node,
        frame: Annotated[
            Mapping[str, Any] | Iterable[str] | None,
            Arg("The fields to give: a list of names, or a nested object."),
        ] = None,
        budget: Annotated[int | None, Arg("Shorten the result to fit this many tokens.", "TOKENS")] = None,
        *,
        depth: Annotated[
            int | None, Arg("Embed linked nodes, this many steps away at most.", "STEPS")
        ] = None,
        graph: HoldingGraph = None,
        history: History = False,
    ) -> dict[str, Any]:
        """A document, fact or entity as JSON, with just the fields that `frame` lists, in `budget` tokens.

        A nested frame follows a link and embeds the node there. With `depth`, every link that comes out
        is embedded, for that many steps and no more.
        """
        from graphknow.features.documents.frame import framed

        return framed(self._caller, id, frame, budget, depth=depth, graph=graph, history=history)

    @property
    def contexts(self) -> Contexts:
        """The remote JSON-LD contexts that documents and files may name."""
        return Contexts(self._caller)
