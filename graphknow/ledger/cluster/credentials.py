"""What a connection presents to the broker, and whom it trusts."""

from __future__ import annotations

import ssl
from pathlib import Path
from typing import Any

from graphknow.errors import StoreError
from graphknow.ledger.cluster.address import Address

# nats-py would search a file without these for ever.
_CREDS_SECTIONS = (b"BEGIN NATS USER JWT", b"BEGIN USER NKEY SEED")


def _read(address: Address, option: str) -> bytes:
    try:
        return Path(address.files[option]).read_bytes()
    except (OSError, ValueError):
        raise StoreError(f"{address}: the file that the option {option} names cannot be read.") from None


def connect_options(address: Address) -> dict[str, Any]:
    """The keywords of `Client.connect`."""
    files = address.files
    contents = {option: _read(address, option) for option in files}
    names = ("user", "password") if len(address.auth) == 2 else ("token",)
    options: dict[str, Any] = dict(zip(names, address.auth, strict=False))
    if "creds" in files:
        if not all(section in contents["creds"] for section in _CREDS_SECTIONS):
            raise StoreError(f"{address}: creds must be a NATS credentials file, with a JWT and a seed.")
        options["user_credentials"] = files["creds"]
    if address.scheme == "tls" or files.keys() & {"ca", "cert"}:
        try:
            options["tls"] = ssl.create_default_context(cafile=files.get("ca"))
            if "cert" in files:
                options["tls"].load_cert_chain(files["cert"], files.get("key"))
        except ssl.SSLError as error:
            raise StoreError(f"{address}: ca, cert and key must be PEM files ({error.reason}).") from None
    return options
