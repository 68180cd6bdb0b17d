"""Positions as callers hold them: sealed, since event numbers would count what an agent may not read."""

from __future__ import annotations

import hmac
import os
from hashlib import blake2b
from struct import Struct

from graphknow.errors import Invalid, shown
from graphknow.ledger import timeline
from graphknow.ledger.view import View
from graphknow.model.results.change import ALL, Position, Spot
from graphknow.model.times import EARLIEST

START = Position(0, ALL, EARLIEST, ALL)

_NUMBERS = Struct(">4q")
_NONCE = 12
_TAG = 8
LENGTH = 2 * (_NONCE + _NUMBERS.size + _TAG)


def _keyed(view: View, purpose: bytes, data: bytes, size: int) -> bytes:
    return blake2b(data, key=view.secret, person=purpose, digest_size=size).digest()


def _masked(view: View, nonce: bytes, data: bytes) -> bytes:
    mask = _keyed(view, b"position mask", nonce, len(data))
    return (int.from_bytes(data) ^ int.from_bytes(mask)).to_bytes(len(data))


def _tag(view: View, sealed: bytes, seq: int) -> bytes:
    # With the chain in it, a position fails in a restored store that has since gone another way.
    return _keyed(view, b"position tag", sealed + (timeline.chain_at(view, seq) or b""), _TAG)


def seal(view: View, position: Position) -> str:
    nonce = os.urandom(_NONCE)
    sealed = nonce + _masked(view, nonce, _NUMBERS.pack(*position))
    return (sealed + _tag(view, sealed, position.seq)).hex()


def unseal(view: View, text: object) -> Position | None:
    """None unless this store, with this history, has sealed it."""
    if not isinstance(text, str) or len(text) != LENGTH or text.strip("0123456789abcdef"):
        return None
    data = bytes.fromhex(text)
    sealed, tag = data[:-_TAG], data[-_TAG:]
    position = Position._make(_NUMBERS.unpack(_masked(view, sealed[:_NONCE], sealed[_NONCE:])))
    return position if hmac.compare_digest(tag, _tag(view, sealed, position.seq)) else None


def read_after(view: View, after: object) -> Position:
    if after is None or after == "now":
        return Position(view.seq, ALL, view.now, ALL)
    if position := START if after == "start" else unseal(view, after):
        return position
    raise Invalid(
        f'after: {shown(after, 30)} is no position in this store. Pass that of a change, "start" or "now".'
    )


def key_of(view: View, spot: Spot) -> str:
    seq = 0 if spot.kind == "expired" else spot.seq
    return _keyed(view, b"change key", b"%d %d" % (seq, spot.record), 12).hex()
