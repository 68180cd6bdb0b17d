"""Calls an operation on the Python handle. Like each interface, it gives a call to time, or None."""

import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter

import graphknow
from suite.data import WORKER

_NEW_PROCESS = """
import sys, graphknow
with graphknow.open(sys.argv[1], agent=sys.argv[2]) as kg:
    assert all(len(kg.query(sparql)) for sparql in sys.argv[3:])
"""


def _require_sound(checked):
    if checked.problems:
        raise RuntimeError(checked.problems)


def call(operator, worker, case, arguments):
    kg = operator if case.operator else worker
    match case.method:
        case "open":
            return lambda: graphknow.open(kg.path, agent=WORKER).close()
        case "open and query":
            words = [sys.executable, "-c", _NEW_PROCESS, kg.path, WORKER, arguments["sparql"]]
            return partial(subprocess.run, words, check=True)
        case "at":
            return lambda: kg.at(datetime.now(UTC)).get(**arguments)
        case "check":
            return lambda: _require_sound(kg.check())
        case "run":
            return partial(kg.run, arguments["template"], **arguments["params"])
        case "subscribe":
            return lambda: list(kg.subscribe(**arguments))
        case "entities.merge":
            return partial(kg.entities.merge, *arguments["names"], into=arguments["into"])
        case "policy.set":
            return partial(kg.policy.set, arguments["changes"])
    return partial(attrgetter(case.method)(kg), **arguments)


@contextmanager
def connect(world):
    yield partial(call, world.kg, world.worker)
