"""Real NATS servers on loopback ports, for tests and benchmarks."""

import asyncio
import json
import logging
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

PROGRAM = shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin")
MISSING = "nats-server is not installed"


def until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true"
        time.sleep(0.02)
    return value


def free_ports(number):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(number)]
        return [each.getsockname()[1] for each in sockets]


class Servers:
    """`with Servers(folder, 3) as servers`. `settings` are more lines of configuration, or a list of them."""

    def __init__(self, folder, size=1, settings="", jetstream="", **credentials):
        self.folder = Path(folder)
        self.credentials = credentials
        self.processes = {}
        self._names = count()
        self._set_aside = set()
        ports = free_ports(2 * size)
        self.ports, routes = ports[:size], ports[size:]
        self.folder.mkdir(parents=True, exist_ok=True)
        for index, port in enumerate(self.ports):
            lines = [
                f'server_name: "{index}"',
                f"listen: 127.0.0.1:{port}",
                f'jetstream {{ store_dir: "{self.folder / str(index)}"\n{jetstream} }}',
                settings if isinstance(settings, str) else settings[index],
            ]
            if size > 1:
                others = ", ".join(f"nats://127.0.0.1:{route}" for route in routes)
                lines.append(
                    f"cluster {{ name: test, listen: 127.0.0.1:{routes[index]}, routes: [{others}] }}"
                )
            (self.folder / f"{index}.conf").write_text("\n".join(lines))

    def __enter__(self):
        try:
            for index in range(len(self.ports)):
                self.start(index)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for index in list(self.processes):
            self.kill(index)

    def start(self, index=0):
        log = self.folder / f"{index}.log"
        with log.open("wb") as output:
            command = [PROGRAM, "-c", self.folder / f"{index}.conf"]
            process = self.processes[index] = subprocess.Popen(command, stdout=output, stderr=output)
        until(lambda: b"Server is ready" in log.read_bytes() or process.poll() is not None)
        assert process.poll() is None, log.read_text()

    def kill(self, index=0):
        process = self.processes.pop(index)
        process.kill()
        process.wait()

    def url(self, name=None):
        """The address of a stream: without a name, of a new one."""
        hosts = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        return f"nats://{hosts}/{name or f'store{next(self._names)}'}"

    async def connect(self):
        import nats

        logging.getLogger("nats").setLevel(logging.CRITICAL)
        return await nats.connect(f"nats://127.0.0.1:{self.ports[min(self.processes)]}", **self.credentials)

    def request(self, subject, data=b"", headers=None):
        """The JSON of the reply, as another program would get it."""

        async def ask():
            client = await self.connect()
            try:
                body = data if isinstance(data, bytes) else json.dumps(data).encode()
                return json.loads((await client.request(subject, body, 5, headers=headers)).data)
            finally:
                await client.close()

        return asyncio.run(ask())

    def info(self, stream):
        return self.request(f"$JS.API.STREAM.INFO.{stream}")

    def leader(self, stream):
        """The index of the server that leads the stream, once it has one."""
        from nats.errors import Error

        def name():
            with suppress(Error):
                return self.info(stream).get("cluster", {}).get("leader")

        return int(until(name))

    def set_streams_aside(self):
        """From now on `holding` passes over the streams that exist: earlier tests may have used any word."""
        self._set_aside = set(self.folder.glob("*/jetstream/*/streams/*"))

    def holding(self, text):
        """The servers' files that hold `text`."""
        paths = (path for path in self.folder.rglob("*") if self._set_aside.isdisjoint(path.parents))
        return [path.relative_to(self.folder) for path in paths if text.encode() in _content(path)]


def _content(path):
    """A running server removes files at any time."""
    with suppress(FileNotFoundError, IsADirectoryError):
        return path.read_bytes()
    return b""


@contextmanager
def impatient(address, seconds):
    """A short timeout for an outage alone: on a busy machine, a broker that is up may need longer."""
    usual = address.timeout
    object.__setattr__(address, "timeout", seconds)
    try:
        yield
    finally:
        object.__setattr__(address, "timeout", usual)


@contextmanager
def most_in_flight():
    """Gives a function that tells how many stored messages were asked for at once, at the most."""
    from graphknow.cluster.stream import Stream

    get, now, most = Stream._get, 0, 0

    async def counted(self, **request):
        nonlocal now, most
        now += 1
        most = max(most, now)
        try:
            return await get(self, **request)
        finally:
            now -= 1

    with patch.object(Stream, "_get", counted):
        yield lambda: most


def note(text, **fields):
    return {"semantic_type": "note", "payload": {"text": text}, **fields}


def texts(kg):
    return sorted(fact.payload["text"] for fact in kg.find() if "text" in fact.payload)
