"""What a real terminal shows while a command is at work."""

import json
import os
import pty
import select
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
from cli_runner import COMMAND, environment

import graphknow
from graphknow.store import directory

pytestmark = pytest.mark.slow

FACT = {"semantic_type": "stock", "subject": "acme", "payload": {"units": 12}}
# Longer than the line takes to appear.
WHILE = 1.5


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.seen = descriptor, process, b""

    def read(self, until=None, seconds=60):
        """Until these bytes have come, the time is over, or the command has ended."""
        deadline = time.monotonic() + seconds
        with suppress(OSError):
            while not (until and until in self.seen):
                if not select.select([self.descriptor], [], [], max(deadline - time.monotonic(), 0))[0]:
                    break
                self.seen += (chunk := os.read(self.descriptor, 4096))
                if not chunk:
                    break
        return self.seen

    def screen(self):
        """The lines that are left when the command has ended."""
        lines = []
        for written in self.read().decode().split("\n"):
            line = ""
            for part in written.split("\r"):
                line = part + line[len(part) :]
            lines.append(line.rstrip())
        return list(filter(None, lines))


@contextmanager
def on_terminal(*words, store, **streams):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, *map(str, words), "--store", str(store)],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs) | streams,
        env=environment(),
    ) as process:
        os.close(theirs)
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)


@pytest.mark.parametrize(
    ("words", "input", "result"),
    [
        (["add", "--format", "csv", "--type", "row"], "n\n1\n", "Added 1 fact."),
        (["add-messages", "--conversation", "c"], '{"role": "user", "content": "Hi"}', "Added 1 turn."),
        (["add-text", "--name", "terms"], "Within 30 days.", "Added 1 passage."),
    ],
)
def test_a_slow_write_shows_a_clock_and_takes_it_away(tmp_path, words, input, result):
    with on_terminal(*words, store=tmp_path / "kg", stdin=subprocess.PIPE) as terminal:
        assert b"Working 0:0" in terminal.read(until=b"Working 0:0")
        terminal.process.communicate(input.encode())
        assert terminal.screen()[0] == result and "Working" not in str(terminal.screen())


def test_opening_a_store_that_must_be_migrated_shows_the_clock(tmp_path):
    graphknow.open(store := tmp_path / "kg").close()
    directory.write_format(store, migrating=True)
    with ExitStack() as lock:
        lock.enter_context(directory.locked(store))
        with on_terminal("count", store=store) as terminal:
            assert b"Working" in terminal.read(until=b"Working")
            lock.close()
            assert terminal.screen() == ["0"]


def test_steps_are_named_and_stay_out_of_stdout(tmp_path):
    with on_terminal(
        "add", json.dumps([FACT] * 2), store=tmp_path / "kg", stdout=subprocess.PIPE
    ) as terminal:
        assert terminal.screen() == [] and b"Storing" in terminal.seen
        assert terminal.process.stdout.read() == b"Added 2 facts.\n"


def test_a_question_is_left_alone(kg):
    kg.add(FACT)
    with on_terminal("forget", "acme", store=kg.path) as terminal:
        terminal.read(until=b"[y/N]")
        assert terminal.read(seconds=WHILE).rstrip().endswith(b"[y/N]:")
        os.write(terminal.descriptor, b"y\n")
        assert any(line.startswith("Forgotten") for line in terminal.screen())


def test_a_command_that_waits_for_changes_shows_no_clock(kg):
    with on_terminal("watch", store=kg.path) as terminal:
        terminal.read(until=b"Watching")
        assert terminal.read(seconds=WHILE).endswith(b"Ctrl-C stops.\r\n")


def test_ctrl_c_in_a_query_leaves_the_terminal_as_it_was(kg):
    numbers = " ".join(map(str, range(1000)))
    values = " ".join(f"VALUES ?{name} {{ {numbers} }}" for name in "abcd")
    with on_terminal(
        "query", f"SELECT (SUM(?a * ?b * ?c * ?d) AS ?n) {{ {values} }}", store=kg.path
    ) as terminal:
        terminal.read(until=b"Working 0:02")
        terminal.process.send_signal(signal.SIGINT)
        assert b"Working" in terminal.read() and b"\x1b" not in terminal.seen
