"""A run of events as bytes. Erasing a body overwrites it with zeros, so nothing else in the run moves."""

from __future__ import annotations

import struct
from collections.abc import Container, Iterable, Iterator

from graphknow.ledger.transaction import Sealed, body_hash

# seq, time, config and chain; then the lengths of actor, kind, header, body hash, salt and body.
_FIXED = struct.Struct(">QqQ32sIBIBBI")


def _packed(event: Sealed) -> bytes:
    seq, time, config, chain, actor, kind, header, hashed, salt, body = event
    fields = (actor.encode(), kind.encode(), header, hashed, salt or b"", body or b"")
    return b"".join((_FIXED.pack(seq, time, config, chain, *map(len, fields)), *fields))


def pack(events: Iterable[Sealed], most_bytes: int) -> Iterator[tuple[Sealed, bytes]]:
    """Runs, each with its last event. Only a run of one event can be longer than `most_bytes`."""
    run: list[bytes] = []
    size, last = 0, None
    for event in events:
        packed = _packed(event)
        if last and size + len(packed) > most_bytes:
            yield last, b"".join(run)
            run, size = [], 0
        run.append(packed)
        size, last = size + len(packed), event
    if last:
        yield last, b"".join(run)


def unpack(run: bytes) -> Iterator[Sealed]:
    """A body that does not match its hash is given as None. Raises ValueError if this is no run."""
    at = 0
    while at < len(run):
        try:
            seq, time, config, chain, *lengths = _FIXED.unpack_from(run, at)
        except struct.error:
            raise ValueError("it is cut short") from None
        at += _FIXED.size
        fields = []
        for length in lengths:
            fields.append(run[at : at + length])
            at += length
        actor, kind, header, hashed, salt, body = fields
        content = (salt, body) if hashed and body_hash(salt, body) == hashed else (None, None)
        yield Sealed(seq, time, config, chain, actor.decode(), kind.decode(), header, hashed, *content)


def blanked(run: bytes, erased: Container[int]) -> bytes:
    """The run without the salts and bodies of the events that are `erased`."""
    result, at = bytearray(run), 0
    while at < len(run):
        seq, _, _, _, *lengths = _FIXED.unpack_from(run, at)
        at += _FIXED.size + sum(lengths)
        if seq in erased:
            content = sum(lengths[-2:])
            result[at - content : at] = bytes(content)
    return bytes(result)
