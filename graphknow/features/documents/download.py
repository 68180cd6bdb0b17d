"""The one download that graphknow makes: a context that the operator registers without a file."""

from __future__ import annotations

import shlex
from http.client import HTTPException
from urllib.parse import urljoin
from urllib.request import Request, urlopen

from pyld.jsonld import parse_link_header

from graphknow.errors import Invalid, LimitExceeded, NotFound, shown
from graphknow.model import limits

SECONDS = 30
_JSON_LD = "application/ld+json"


def download(url: str) -> str:
    """The text at `url`, or at the JSON-LD alternate that its Link header names, as schema.org's does."""
    cure = f"Save a copy, and run: graphknow contexts add {shlex.quote(url)} FILE"
    try:
        body, alternate = _fetch(url)
        if alternate:
            body, _ = _fetch(alternate)
        if len(body) > limits.RULE_BYTES:
            raise LimitExceeded(f"{url}: a context has at most {limits.RULE_BYTES // 2**20} MiB.")
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{url}: not UTF-8 text. {cure}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise NotFound(f"{url} could not be downloaded ({shown(str(error), 160)}). {cure}") from None


def _fetch(url: str) -> tuple[bytes, str | None]:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("only http and https are fetched")
    request = Request(url, headers={"Accept": f"{_JSON_LD}, application/json;q=0.9, */*;q=0.1"})
    with urlopen(request, timeout=SECONDS) as response:
        if not response.headers.get_content_type().endswith("json"):
            links = parse_link_header(", ".join(response.headers.get_all("Link", []))).get("alternate", [])
            for link in links if isinstance(links, list) else [links]:
                if link.get("type") == _JSON_LD:
                    return b"", urljoin(response.url, link["target"])
        return response.read(limits.RULE_BYTES + 1), None
