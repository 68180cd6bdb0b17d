"""Drives the fact browser in Chromium, which must log no error and ask no other host for anything."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@contextmanager
def tab(chromium, server, start=None, expected=None, **options):
    """`expected` matches the errors that may be logged."""
    with chromium.new_context(base_url=server.url, **options) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("console", lambda said: said.type in ("error", "warning") and errors.append(said.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda asked: server.url.rstrip("/") in asked.url or errors.append(asked.url))
        page.goto(start or server.sign_in_link)
        expect(page.locator("h1:visible")).to_be_visible()
        yield page
        assert page.evaluate("window.ran") is None
        assert [error for error in errors if not (expected and re.search(expected, error))] == []


def settle(page):
    expect(page.locator("main")).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)
