"""Calls an operation on a remote handle, with `graphknow serve` on loopback."""

import json
import subprocess
from contextlib import contextmanager
from functools import partial

import graphknow
from graphknow.server.routes import API_ROUTES
from suite import library
from suite.command_line import PROGRAM
from suite.data import WORKER


def _call(operator, worker, case, arguments):
    return library.call(operator, worker, case, arguments) if case.method in API_ROUTES else None


@contextmanager
def connect(world):
    tokens = world.kg.tokens.create(operator=True), world.kg.tokens.create(WORKER)
    words = [PROGRAM, "serve", "--store", world.kg.path, "--port", "0", "--timeout", "10m", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            operator, worker = (graphknow.connect(url, token.secret) for token in tokens)
            with operator, worker:
                yield partial(_call, operator, worker)
        finally:
            server.terminate()
