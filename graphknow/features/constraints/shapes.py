"""Adds, lists and removes files of SHACL shapes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import PurePath
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Conflict, Invalid, LimitExceeded, NotFound, did_you_mean, shown
from graphknow.features.constraints import validate
from graphknow.formats.files import PathLike, legible, read_text
from graphknow.model import limits
from graphknow.model.context import SH
from graphknow.model.iri import IRI
from graphknow.store.events.rules import RuleRemoved, RuleSet
from graphknow.store.transaction import Transaction
from graphknow.store.view import View
from graphknow.validation import lint
from graphknow.validation.messages import term_text
from graphknow.validation.shape_graph import ShapeGraph, as_given, built_in, read_turtle
from graphknow.validation.triples import sh

_LONGEST_NAME = 200
_EXAMPLES = 3
_OTHER_SYNTAXES = (".json", ".jsonld", ".rdf", ".xml", ".owl")


@dataclass(frozen=True, slots=True)
class ShapeFile:
    """Shapes that were added together. `targets` are the classes, properties and nodes that they aim at.

    `skipped` names each part that is not checked, because it cannot run.
    After `add`, `outcome` is "added", "replaced" or "unchanged", `broken` counts the stored nodes that
    violate them, and `examples` tells why for the first few.
    """

    name: str
    text: str
    validate_only: bool
    targets: tuple[IRI, ...]
    skipped: tuple[str, ...]
    # `text`, and the lines that say what is skipped.
    _stored: str = field(repr=False)
    outcome: str | None = None
    broken: int = 0
    examples: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        told = {"outcome": self.outcome, "broken": self.broken, "examples": list(self.examples)}
        known = {"name": self.name, "validate_only": self.validate_only, "targets": list(self.targets)}
        return {**known, **(told if self.outcome else {}), "skipped": list(self.skipped), "text": self.text}


def _file(name: str, text: str, validate_only: bool) -> ShapeFile:
    terms = [term for _, _, term in ShapeGraph([text]).targets if term[0] == "<"]
    targets = tuple(IRI(term[1:-1]) for term in dict.fromkeys(terms))
    given, skipped = as_given(text)
    return ShapeFile(name, given, validate_only, targets, tuple(dict.fromkeys(skipped.values())), text)


def _stored(view: View) -> list[ShapeFile]:
    return [_file(rule.key, rule.body.decode(), rule.header["validate_only"]) for rule in view.rules("shape")]


def listed(caller: Caller) -> list[ShapeFile]:
    with caller.read() as view:
        return _stored(view)


def add(
    caller: Caller,
    path: PathLike | None,
    text: str | None,
    name: str | None,
    validate_only: bool,
    lenient: bool,
) -> ShapeFile:
    caller.require_present()
    with caller.read() as view:
        view.access.require_operator("change shapes")
        rules = view.rules("shape")
    text = as_given(_source(path, text))[0]
    if name is None:
        name = (
            legible(PurePath(path).stem)
            if path
            else "shapes-" + blake2b(ascii(text).encode(), digest_size=4).hexdigest()
        )
    if not isinstance(name, str) or not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise Invalid(f"name: expected a line of at most {_LONGEST_NAME} characters, not {shown(name)}.")
    try:
        lint.read_file(text)
        if lenient or validate_only:
            usable = [each for each in rules if validate_only or not each.header["validate_only"]]
            others = [each.body.decode() for each in usable if each.key != name]
            text = lint.skipping(text, [*built_in(), *others], lenient=lenient)
        return _add(caller, _file(name, text, bool(validate_only)))
    except (Invalid, LimitExceeded, Conflict) as error:
        raise type(error)(f"{path or 'shapes'}: {error.cause}") from None


def _source(path: object, text: object) -> str:
    if path is None and isinstance(text, str):
        if len(text) > limits.RULE_BYTES:
            raise LimitExceeded(f"text: longer than the limit of {limits.RULE_BYTES:,} characters. Split it.")
        return text.removeprefix("\ufeff")
    if text is not None or not isinstance(path, str | os.PathLike) or "\n" in str(path):
        raise Invalid("give either the path of a Turtle file, or the Turtle itself as text=.")
    if PurePath(path).suffix.lower() in _OTHER_SYNTAXES:
        raise Invalid(f"{path}: shapes are read as Turtle. Convert it, or for a JSON Schema use schemas add.")
    return read_text(path, limits.RULE_BYTES)


def _add(caller: Caller, new: ShapeFile) -> ShapeFile:
    def survey(view: View, files: Sequence[ShapeFile]) -> ShapeFile:
        used = [each._stored for each in files if new.validate_only or not each.validate_only]
        broken, examples = validate.broken_by(view, new._stored, used, _EXAMPLES)
        return replace(new, broken=broken, examples=examples)

    # Reading all the data takes too long to keep writers waiting, and may show that the shapes cannot run.
    with caller.read() as view:
        before, surveyed = _stored(view), view.seq
        files = _with(before, new)
        result = survey(view, files)

    def decide(tx: Transaction) -> tuple[list[ShapeFile], int]:
        stored = _stored(tx)
        if stored != before:
            _with(stored, new)
        if new not in stored:
            tx.append(
                [
                    RuleSet(
                        kind="shape", key=new.name, validate_only=new.validate_only, body=new._stored.encode()
                    )
                ]
            )
        return stored, tx.base

    stored, base = caller.write(decide)
    if base != surveyed:
        with caller.read() as view:
            result = survey(view, _with(stored, new))
    known = {each.name for each in stored}
    return replace(
        result, outcome="unchanged" if new in stored else "replaced" if new.name in known else "added"
    )


def _defined(text: str) -> set[str]:
    """The named shapes that a file says anything of, be it only that another file's is deactivated."""
    said = {
        subject
        for subject, predicate, _ in read_turtle(text)
        if predicate.startswith(SH, 1) and predicate != sh("declare")
    }
    return {subject for subject in said if subject[0] == "<"}


def _with(stored: Sequence[ShapeFile], new: ShapeFile) -> list[ShapeFile]:
    """The files as they would be. Raises unless they fit together."""
    defined = _defined(new.text)
    for text in built_in():
        if shared := defined & _defined(text):
            raise Conflict(f"{term_text(min(shared))} is a built-in shape. Give yours another name.")
    for old in stored:
        shared = defined & _defined(old.text)
        if old.name != new.name and (shared or old.text == new.text):
            raise Conflict(
                f"{term_text(min(shared)) if shared else 'this file'} was already added under the name "
                f"{shown(old.name)}. To replace those shapes, give that name (--name). "
                "To add to them, join the two files."
            )
        # Two files called shapes.ttl are more likely strangers than versions.
        if old.name == new.name and not (
            shared or set(old.targets) & set(new.targets) or old.text == new.text
        ):
            raise Conflict(
                f"the name {shown(new.name)} holds shapes for other things. Give another (--name), "
                "or remove those first."
            )
    files = [*(old for old in stored if old.name != new.name), new]
    _check(files)
    return files


def _check(files: Sequence[ShapeFile]) -> None:
    lint.check_together(
        [*built_in(), *(each._stored for each in files if not each.validate_only)], gating=True
    )
    if any(each.validate_only for each in files):
        lint.check_together([*built_in(), *(each._stored for each in files)], gating=False)


def remove(caller: Caller, name: str) -> ShapeFile:
    def decide(tx: Transaction) -> ShapeFile:
        tx.access.require_operator("change shapes")
        files = {each.name: each for each in _stored(tx)}
        if not isinstance(name, str) or name not in files:
            raise NotFound(
                f"no shapes have the name {shown(name)}.{did_you_mean(str(name), files)} See shapes list."
            )
        gone = files.pop(name)
        defined = _defined(gone.text)
        for kept in files.values():
            if needed := defined.intersection(ShapeGraph([kept._stored]).shapes):
                raise Conflict(
                    f"{shown(kept.name)} uses {term_text(min(needed))}. Remove those shapes first."
                )
        tx.append([RuleRemoved(kind="shape", key=name)])
        return gone

    return caller.write(decide)
