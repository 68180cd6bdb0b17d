from __future__ import annotations
from pathlib import Path
from graphknow.check.gate import Gate
from graphknow.ledger.events import Event
from graphknow.model.files import read_text


def add(caller, path, text, name, validate_only):
    text = read_text(path, 2**22) if text is None else text
    name = name or (Path(path).stem if path else str(hash(text)))
    Gate([text])

    def decide(tx):
        tx.access.require_operator("change shapes")
        tx.append([Event("rules.set", {"kind": "shape", "key": name, "validate_only": validate_only}, text.encode())])

    caller.write(decide)
