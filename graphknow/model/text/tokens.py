"""How much of a model's context window a text takes, without any one model's tokenizer."""

from __future__ import annotations

import re

# Each match is one token. A single space joins the token after it.
_ASCII_TOKEN = re.compile(r"[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|[0-9]| {2,8}| (?![!-/:-~])|[\x00-\x1f!-\x7f]")


def estimate_tokens(text: str) -> int:
    """An estimate that errs high: a Chinese character counts as two tokens, four letters as one.

    >>> estimate_tokens("rate limit"), estimate_tokens("限频")
    (3, 4)
    """
    # Outside ASCII, tokenizers spend about one token on each byte of a character after its first.
    extra_bytes = len(text.encode(errors="surrogatepass")) - len(text)
    return _ASCII_TOKEN.subn("", text)[1] + extra_bytes
