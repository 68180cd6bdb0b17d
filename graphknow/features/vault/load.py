"""`vault.load`: brings a graph's notes in line with a folder, which is only read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from graphknow.caller import Caller
from graphknow.errors import Conflict, GraphknowError, Invalid, shown
from graphknow.features.documents.put import put_many, retract_documents
from graphknow.features.vault.folder import located, spelled
from graphknow.features.vault.notes import NOTES, Converter, Note, note_iri, read_note
from graphknow.formats.files import PathLike, complaints_about, folder_of, legible, read_text
from graphknow.formats.wikilinks import Resolver, note_name
from graphknow.model.filters import Criteria
from graphknow.model.iri import graph_iri
from graphknow.model.record import Record
from graphknow.model.result import Result
from graphknow.model.text.excerpt import NOTE
from graphknow.store import records
from graphknow.store.events.records import Retired
from graphknow.store.find import matching
from graphknow.store.transaction import Transaction
from graphknow.write import audience, ownership

LONGEST_NOTE = 2_000_000

# The fields that change when a note only moves.
_FOLLOW_THE_PATH = ("@id", "title", "file", "folder", "links", "embeds")


class Problem(NamedTuple):
    """A file that was not `loaded`, or not as it was meant."""

    file: str
    cause: str
    loaded: bool


@dataclass(frozen=True, slots=True)
class Loaded(Result):
    added: int
    changed: int
    renamed: int
    removed: int
    unchanged: int
    problems: list[Problem]

    _derived = ("notes",)

    @property
    def notes(self) -> int:
        return self.added + self.changed + self.renamed + self.unchanged


def load(caller: Caller, folder: PathLike, graph: str | None, name: str | None) -> Loaded:
    root = folder_of(folder, "dir")
    if name is not None and (not isinstance(name, str) or not name):
        raise Invalid(f"name: expected the vault's name as text, not {shown(name)}.")
    vault, target = name or legible(spelled(root.name)), graph_iri(graph, caller.agent)
    caller.require_present()
    problems: list[Problem] = []
    paths = list(map(spelled, _files(root)))
    notes = _read(root, paths, problems)
    stored, erased = _stored(caller, target, notes)
    for id in erased:
        problems.append(
            Problem(notes.pop(id).path, "it was erased from the store. Rename it to load it", False)
        )
    _refuse_other_vaults(vault, notes, stored)

    resolver = Resolver(paths, {alias: note.path for note in notes.values() for alias in note.aliases})
    documents = {id: Converter(note, resolver).document(vault) for id, note in notes.items()}
    problems += [Problem(note.path, cause, True) for note in notes.values() for cause in note.problems]
    ours = {id: record for id, record in stored.items() if record.document.get("vault") == vault}
    live = {id for id, record in ours.items() if record.standing.retired != "retracted"}
    known = live | {id for id in ours if id in notes and notes[id].deprecated}
    due = [id for id in notes if id not in known or ours[id].document != documents[id]]
    # A file that could not be read this time is still there.
    gone = live - {note_iri(note_name(path)) for path in paths}
    renames = _renames(
        {id: ours[id].document for id in gone}, {id: documents[id] for id in notes.keys() - known}
    )

    deprecated = [id for id in {*due, *live} if id in notes and notes[id].deprecated]
    changed = len(known.intersection(due))
    place = "vault", target, vault

    def finish(tx: Transaction) -> None:
        audience.place_source(tx, str(root), target, graph is not None)
        last, here = audience.place_of(tx, place), tx.digest(str(root))
        # Format 1 kept no folder, so there only a vault with none of the notes counts as another.
        is_elsewhere = last != here if last else bool(live) and gone - renames.keys() == live
        if name is None and is_elsewhere and (gone or changed):
            raise Conflict(
                f"{target} has a vault {shown(vault)} from another folder, and this one would change its "
                "notes. Give this vault a name of its own with name= (--name) or, if it is that vault, "
                f"the name {shown(vault)}."
            )
        if documents and (name or not is_elsewhere or not live):
            audience.set_place(tx, place, here)
        if renames or deprecated:
            _retire(tx, target, renames, deprecated)

    try:
        put_many(caller, [documents[id] for id in due], graph, retract=gone - renames.keys(), then=finish)
    except GraphknowError as error:
        where = "" if error.position is None else f"{notes[due[error.position]].path}: "
        raise type(error)(where + error.cause) from None

    added, removed = len(due) - changed - len(renames), len(gone) - len(renames)
    return Loaded(added, changed, len(renames), removed, len(notes) - len(due), sorted(problems))


def _files(root: Path) -> Iterator[str]:
    """Paths within the vault. Obsidian's own settings and trash are hidden, like all that it passes over."""

    def fail(error: OSError) -> None:
        # The notes of a folder that cannot be listed must not count as deleted.
        with complaints_about(error.filename):
            raise error

    for parent, folders, files in os.walk(root, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        linked = [name + "/" for name in folders if Path(parent, name).is_symlink()]
        within = Path(parent).relative_to(root).as_posix() + "/"
        yield from (within.removeprefix("./") + name for name in sorted(files + linked) if name[0] != ".")


def _read(root: Path, paths: list[str], problems: list[Problem]) -> dict[str, Note]:
    notes: dict[str, Note] = {}
    for path in paths:
        if path.lower().endswith((".md", "/")):
            try:
                note = read_note(path, _text(root, path))
                if notes.setdefault(note.id, note) is not note:
                    raise Invalid(f"it has the same name as {notes[note.id].path}. Rename one")
            except GraphknowError as error:
                cause = error.cause.removeprefix(f"{located(root, path)}: ").rstrip(".")
                problems.append(Problem(legible(path), cause, False))
    return notes


def _text(root: Path, path: str) -> str:
    file = located(root, path)
    if path.endswith("/") or not Path(os.path.realpath(file)).is_relative_to(root):
        raise Invalid("it is a symbolic link to a folder or out of the vault, which is not followed")
    if path != legible(path):
        raise Invalid("its name is not UTF-8. Rename it")
    with complaints_about(file):
        if not file.is_file():
            raise Invalid("it is not a regular file")
    return read_text(file, LONGEST_NOTE)


def _stored(caller: Caller, graph: str, notes: dict[str, Note]) -> tuple[dict[str, Record], list[str]]:
    """The live notes of the graph and the latest versions of these, and those of these that were erased."""
    with caller.read() as view:
        found = [record for record, _ in matching(view, Criteria(type=NOTE, graph=graph))]
        unseen = notes.keys() - {record.header["id"] for record in found}
        found += [record for same in records.by_ids(view, unseen).values() for record in same]
        found = [each for each in found if each.header["graph"] == graph]
    return (
        {each.header["id"]: each for each in found if each.body and each.header["id"].startswith(NOTES)},
        [each.header["id"] for each in found if not (each.body or each.standing.pruned)],
    )


def _refuse_other_vaults(vault: str, notes: dict[str, Note], stored: dict[str, Record]) -> None:
    for id in sorted(notes.keys() & stored.keys()):
        other = stored[id].document.get("vault")
        if other != vault and not stored[id].standing.retired:
            raise Conflict(
                f"{notes[id].path}: the graph has {id} from the vault {shown(other)}. Load this one into "
                "another graph (--graph) or, if it is that vault in a new folder, give its name (--name)."
            )


def _renames(gone: dict[str, Any], new: dict[str, Any]) -> dict[str, str]:
    """The new id of each note whose content has turned up under another name."""

    def content(document: dict[str, Any]) -> str:
        return repr([item for item in document.items() if item[0] not in _FOLLOW_THE_PATH])

    # Empty notes are all alike.
    empty = {content({"@type": "Note", "vault": document["vault"]}) for document in gone.values()}
    sources: dict[str, list[str]] = {}
    for id in sorted(gone):
        if content(gone[id]) not in empty:
            sources.setdefault(content(gone[id]), []).append(id)
    return {same.pop(0): id for id in sorted(new) if sources and (same := sources.get(content(new[id])))}


def _retire(tx: Transaction, graph: str, renames: dict[str, str], deprecated: list[str]) -> None:
    """A note that only moved taints nothing that derives from it."""
    tx.claim(graph)
    for old, new in renames.items():
        for record in records.by_id(tx, old):
            if record.header["graph"] == graph and not record.standing.retired:
                ownership.require_producer(tx.access, record, "rename")
                ownership.guard_record(tx, record)
                tx.append([Retired.of(record, reason="retracted", replaced_by=new, harmless=True)])
    retract_documents(tx, graph, deprecated)
