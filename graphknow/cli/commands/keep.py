"""The commands that back up, verify, erase, forget and prune."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from graphknow.cli.command import Call, Group
from graphknow.cli.output import counted, echo, note, one_line, print_json
from graphknow.cli.progress import status_line

if TYPE_CHECKING:
    from graphknow.api.results import Forgotten


section = Group("Keep")


@section.runs("backup")
@click.argument("path", metavar="FOLDER")
def backup(call: Call) -> None:
    """Copy the store to a new folder, while agents go on writing.

    The copy is a store: to restore it, point --store at it or move it into place.

    \b
    Example:
      graphknow backup ../backups/monday
    """
    path = call.run()
    if call.as_json:
        print_json({"path": str(path)})
    else:
        echo(f"Backed up to {path}.")


@section.runs("check", omit="branch")
def check(call: Call) -> None:
    """Verify the ledger's hashes, and compare the graph with it.

    The exit status is 1 if anything is wrong.

    \b
    Example:
      graphknow check
    """
    checked = call.run()
    if call.as_json:
        print_json(checked)
    elif checked.ok:
        echo(f"OK: {counted(checked.events, 'event')}, and the graph agrees with them. The chain ends in")
        echo(checked.hash)
    else:
        for problem in checked.problems:
            echo(one_line(problem))
    if not checked.ok:
        raise click.exceptions.Exit(1)


@section.runs("erase", ids="ID...")
def erase(call: Call) -> None:
    """Remove the content of facts or documents permanently.

    A tombstone keeps each one's id, type, producer, times and links. The IRI of a graph erases the RDF
    that was loaded into it. Any other IRI erases the loaded triples, intents, registered entries and
    subscription filters that name it. Backups made earlier still hold the content.

    \b
    Example:
      graphknow erase iri://fact/42
    """
    erased = call.run()
    if call.as_json:
        print_json(erased)
    elif erased.records or not erased.entries:
        echo(f"Erased {counted(erased.records, 'record')}." if erased.records else "Erased already.")
    else:
        echo(f"Erased {counted(erased.entries, 'entry', 'entries')}.")
    if erased.left:
        note(f"It is still the subject of {counted(len(erased.left), 'record')}. See `find --subject`.")
    _note_copies(erased.copies_held)


def _note_copies(held: int) -> None:
    if held:
        copies = counted(held, "copy", "copies")
        note(f"Running processes still hold {copies}. Each drops its copy at its next call, or when it ends.")


def _listed(forgotten: Forgotten) -> list[str]:
    lines = [
        *(f"erase   {id}" for id in forgotten.erased),
        *(f"redact  {id}" for id in forgotten.redacted),
        *(f"rename  {old} to {new}" for old, new in forgotten.renamed.items()),
    ]
    return [one_line(line) for line in lines]


def _summary(forgotten: Forgotten) -> str:
    entries = counted(forgotten.entries, "other entry", "other entries")
    return (
        f"{counted(len(forgotten.erased), 'record')} erased and {len(forgotten.redacted):,} redacted, with "
        f"{counted(forgotten.triples, 'loaded triple')} and {entries}"
    )


@section.runs("forget", aliases="--alias")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def forget(call: Call, yes: bool) -> None:
    """Remove a person, or another entity, permanently.

    It erases the records and loaded triples that are about the entity or link to it. In everything else a
    pseudonym takes the place of the name. It lists all this, and asks before it acts. Backups made earlier
    still hold the name.

    \b
    Example:
      graphknow forget "Ann Lee" --alias ann.lee@example.org --dry-run
    """
    if not (yes or call.arguments.get("dry_run")) and (planned := call.run(dry_run=True)):
        for line in _listed(planned):
            note(line)
        question = f"Forget {one_line(', '.join(planned.names))} for good ({_summary(planned)})?"
        status_line.pause()
        try:
            click.confirm(question, abort=True, err=True)
        except click.Abort:
            raise click.ClickException("nothing was forgotten. Answer y, or pass --yes.") from None
        status_line.begin("Forgetting")
    forgotten = call.run()
    if call.as_json:
        print_json(forgotten)
    elif not forgotten:
        echo("Nothing in the store has that name.")
    elif forgotten.dry_run:
        for line in _listed(forgotten):
            echo(line)
        echo(f"Dry run: {_summary(forgotten)}. Nothing was changed.")
    else:
        echo(f"Forgotten: {_summary(forgotten)}.")
    _note_copies(forgotten.copies_held)


@section.runs("prune", older_than="--older-than")
def prune(call: Call) -> None:
    """Erase what has long been deprecated, and give its space back.

    Expired, superseded, retracted and outvoted facts go, as do old versions of documents and dropped RDF.
    A record stays if anything live derives from it. The past, as --as-of reads it, loses them too.

    \b
    Example:
      graphknow prune --older-than 90d --dry-run
    """
    pruned = call.run(progress=status_line.bar("Pruning", then="Compacting"))
    if call.as_json:
        print_json(pruned)
    elif pruned.dry_run:
        echo(f"Dry run: {counted(pruned.records, 'record')} would be pruned. Nothing was changed.")
    else:
        echo(f"Pruned {counted(pruned.records, 'record')}, and freed {pruned.freed / 1e6:,.1f} MB.")
    if pruned.kept:
        note(f"Kept {counted(pruned.kept, 'old record')} that something live derives from.")
    _note_copies(pruned.copies_held)
