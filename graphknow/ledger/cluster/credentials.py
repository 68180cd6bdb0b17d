"""What a connection presents to the broker, and whom it trusts."""

from __future__ import annotations

import re
import ssl
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any

from graphknow.errors import StoreError
from graphknow.ledger.cluster.address import Address

# nats-py's own reader keeps a carriage return, and searches a file without these sections for ever.
_CREDS = re.compile(rb"BEGIN NATS USER JWT-+\s+(\S+).*BEGIN USER NKEY SEED-+\s+(\S+)", re.DOTALL)


def _read(address: Address, option: str) -> bytes:
    try:
        return Path(address.files[option]).read_bytes()
    except (OSError, ValueError):
        raise StoreError(f"{address}: the file that the option {option} names cannot be read.") from None


def _user(address: Address) -> tuple[bytes, Any]:
    """The JWT and the key pair. They are read for each connection, since a file may be renewed."""
    import nkeys  # type: ignore[import-untyped]

    if found := _CREDS.search(_read(address, "creds")):
        with suppress(nkeys.NkeysError, ValueError):
            return found[1], nkeys.from_seed(found[2])
    raise StoreError(f"{address}: creds must be a NATS credentials file, with a JWT and a seed.")


def connect_options(address: Address) -> dict[str, Any]:
    """The keywords of `Client.connect`."""
    files = address.files
    for option in files:
        _read(address, option)
    names = ("user", "password") if len(address.auth) == 2 else ("token",)
    options: dict[str, Any] = dict(zip(names, address.auth, strict=False))
    if "creds" in files:
        _user(address)
        options["user_jwt_cb"] = lambda: _user(address)[0]
        options["signature_cb"] = lambda nonce: b64encode(_user(address)[1].sign(nonce.encode()))
    if address.scheme == "tls" or files.keys() & {"ca", "cert"}:
        try:
            options["tls"] = ssl.create_default_context(cafile=files.get("ca"))
            if "cert" in files:
                options["tls"].load_cert_chain(files["cert"], files.get("key"))
        except ssl.SSLError as error:
            raise StoreError(f"{address}: ca, cert and key must be PEM files ({error.reason}).") from None
    return options
