"""The soak's clients. Each request has a number of its own, and each body is checked by hash."""

import contextlib
import dataclasses
import hashlib
import http.client
import itertools
import random
import socket
import ssl
import threading
import time

from lab import BACKEND, BACKEND6, CLIENTS, CLIENTS6, read_response

PATIENCE = 60  # Seconds. Several losses in a row can stall TCP for a long time.
SIZES = [0, 1, 700, 1448, 20_000, 150_000, 1_000_000]
SIZE_WEIGHTS = [1, 1, 4, 2, 6, 3, 1]

_SO_SNDBUFFORCE = 32
_numbers = itertools.count()


def digest(content):
    return hashlib.sha256(content).digest()


@dataclasses.dataclass
class Exchange:
    """A request, and what came of it."""
    kind: str
    path: str  # Its first part chooses the rule, and its second how nginx frames the response.
    method: str = "GET"
    body: bytes = b""
    size: int = 0  # Of the body that is checked, whichever way it goes.
    number: int = dataclasses.field(default_factory=lambda: next(_numbers))
    status: int | None = None
    error: str | None = None
    corrupt: bool = False
    has_quota: bool = False
    in_chunks: bool = False
    began: float = dataclasses.field(default_factory=time.monotonic)
    connected: float = 0  # When its connection began to open.

    @property
    def rule(self):
        return self.path.split("/")[1]


class Gate:
    """Lets the clients be brought to rest, with their connections left open."""

    def __init__(self):
        self._changed = threading.Condition()
        self._open = False
        self._inside = 0

    @contextlib.contextmanager
    def passed(self):
        with self._changed:
            self._changed.wait_for(lambda: self._open)
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    def open(self):
        with self._changed:
            self._open = True
            self._changed.notify_all()

    def close(self):
        with self._changed:
            self._open = False
            rested = self._changed.wait_for(lambda: not self._inside, 4 * PATIENCE)
        assert rested, "the clients do not come to rest"


@dataclasses.dataclass
class Habit:
    """How one client behaves."""
    kind: str
    rules: tuple = ("open",)
    turns: int = 1  # On one connection.
    depth: int = 1  # Requests in a turn, at most.
    uploads: float = 0.3
    largest: int = SIZES[-1]
    pause: float = 0.1
    tls: bool = False


HABITS = [
    Habit("new connections"),
    Habit("keep-alive", turns=200),
    Habit("one long connection", turns=1 << 60),
    Habit("pipelining", turns=30, depth=12, largest=20_000),
    Habit("TLS", turns=3, tls=True),
    Habit("delayed", ("smooth",), turns=50, depth=3, largest=20_000),
    Habit("limited", ("global",), turns=50, largest=20_000, pause=0.02),
    Habit("limited", ("exact",), turns=50, largest=20_000, pause=0.02),
    Habit("limited", ("open", "global", "exact"), turns=20, depth=6, largest=150_000),
]


class Visitor(threading.Thread):
    """A client with one habit. It adds each exchange to `site.exchanges`."""

    def __init__(self, site, habit, gate, seed):
        super().__init__(daemon=True)
        self._site, self._habit, self._gate = site, habit, gate
        self._dice = random.Random(seed)
        self._connection = self._stream = None
        self._turns_left = self._connected = 0

    def run(self):
        while True:
            with self._gate.passed():
                self._take_turn()
            time.sleep(self._dice.uniform(0, 2 * self._habit.pause))

    def _take_turn(self):
        exchanges = [self._invent() for _ in range(self._dice.randint(1, self._habit.depth))]
        try:
            if self._connection is None:
                self._connect()
            self._turns_left -= 1
            self._connection.sendall(b"".join(map(self._encode, exchanges)))
            # Requests behind a reply that closes the connection are left without a status.
            if not all(map(self._receive, exchanges)) or self._turns_left == 0:
                self._disconnect()
        except (OSError, http.client.HTTPException) as error:
            for exchange in exchanges:
                if exchange.status is None:
                    exchange.error = repr(error)
            self._disconnect()
        for exchange in exchanges:
            exchange.body, exchange.connected = b"", self._connected
        self._site.exchanges += exchanges

    def _invent(self):
        dice, habit = self._dice, self._habit
        size = min(dice.choices(SIZES, SIZE_WEIGHTS)[0], habit.largest)
        rule = "tls" if habit.tls else dice.choice(habit.rules)
        if dice.random() < habit.uploads:
            exchange = Exchange(habit.kind, f"/{rule}/whole/", "PUT", dice.randbytes(size), size)
            exchange.path += f"upload-{exchange.number}"
            return exchange
        path = f"/{rule}/{dice.choice(['whole', 'whole', 'chunked'])}/{size}"
        if dice.random() < 0.05:
            return Exchange(habit.kind, path, "HEAD")
        return Exchange(habit.kind, path, size=size)

    def _encode(self, exchange):
        dice, body = self._dice, exchange.body
        head = f"{exchange.method} {exchange.path}?{exchange.number} HTTP/1.1\r\nHost: soak\r\n"
        if dice.random() < 0.05:
            head += f"Cookie: a={'v' * 3000}\r\n"  # So that the head takes several segments.
        if exchange.method == "PUT" and dice.random() < 0.3:
            head += "Transfer-Encoding: chunked\r\n"
            step = dice.choice([50, 1000, 30_000]) + len(body) // 100
            chunks = [body[at:at + step] for at in range(0, len(body), step)] + [b""]
            body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
        elif exchange.method == "PUT":
            head += f"Content-Length: {len(body)}\r\n"
        return head.encode() + b"\r\n" + body

    def _connect(self):
        self._connected = time.monotonic()
        host, sources = self._dice.choice([(BACKEND, CLIENTS), (BACKEND6, CLIENTS6)])
        self._connection = self._site.lab.client.connect(
            host, 443 if self._habit.tls else 80, self._dice.choice(sources), PATIENCE)
        self._site.connections.append(host)
        if self._habit.depth > 1:
            # It reads nothing until it has written its whole turn, which must therefore not block.
            self._connection.setsockopt(socket.SOL_SOCKET, _SO_SNDBUFFORCE, 2 << 20)
        if self._habit.tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            self._connection = context.wrap_socket(self._connection, server_hostname="soak")
        self._stream = self._connection.makefile("rb")
        self._turns_left = self._habit.turns

    def _disconnect(self):
        for thing in filter(None, (self._stream, self._connection)):
            thing.close()
        self._connection = self._stream = None

    def _receive(self, exchange):
        """Returns whether the connection goes on."""
        response = read_response(self._stream, exchange.method)
        exchange.status = response.status
        exchange.has_quota = "RateLimit-Remaining" in response.headers
        exchange.in_chunks = "Transfer-Encoding" in response.headers
        if response.status == 201:
            stored = self._site.lab.nginx.files / exchange.path.rsplit("/", 1)[1]
            exchange.corrupt = digest(stored.read_bytes()) != digest(exchange.body)
            stored.unlink()
        elif response.status == 200 and exchange.method == "GET":
            exchange.corrupt = digest(response.body) != self._site.digests[exchange.size]
        elif response.status == 429 and exchange.method != "HEAD":
            wait = response.headers["Retry-After"]
            exchange.corrupt = not response.body.startswith(
                b'{"error":"rate_limit_exceeded","message":"Too many requests. Please retry in '
                + str(wait).encode())
        return response.headers["Connection"] != "close"
