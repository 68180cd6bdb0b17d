"""Query strings and forms."""

from __future__ import annotations

import re
from urllib.parse import unquote_to_bytes

from graphknow.errors import Invalid
from graphknow.server.errors import Refusal
from graphknow.server.settings import JSON_VALUES

Fields = dict[str, list[str]]

_FIELDS = 10_000
# Each takes 300 bytes while it is decoded.
_ESCAPES = 2**20
_STRAY_PERCENT = re.compile(rb"%(?![0-9A-Fa-f]{2})")


def text_of(body: bytes) -> str:
    try:
        return body.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise Invalid("the request is not UTF-8 text. Send it as UTF-8.") from None


def check_values(json: bytes) -> bytes:
    """Before it is parsed. Each value of an array or object has a comma or a bracket before it."""
    if len(json) > JSON_VALUES and sum(map(json.count, (b",", b"[", b"{"))) > JSON_VALUES:
        raise Refusal(413, f"the body has over {JSON_VALUES:,} commas and brackets. Send it in parts.")
    return json


def form_of(encoded: bytes) -> Fields:
    fields: Fields = {}
    if encoded.count(b"%") > _ESCAPES:
        raise Refusal(413, f"the form has over {_ESCAPES:,} escapes. Send the text as the body itself.")
    if encoded.count(b"&") >= _FIELDS:
        raise Invalid(f"the request has over {_FIELDS:,} parameters. Send fewer.")
    for pair in filter(None, encoded.split(b"&")):
        name, _, value = pair.partition(b"=")
        fields.setdefault(_unquoted(name), []).append(_unquoted(value))
    return fields


def _unquoted(encoded: bytes) -> str:
    try:
        if _STRAY_PERCENT.search(encoded):
            raise ValueError
        return unquote_to_bytes(encoded.replace(b"+", b" ")).decode()
    except ValueError:
        raise Invalid("a parameter is not percent-encoded UTF-8. Write % itself as %25.") from None
