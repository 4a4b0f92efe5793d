"""The clients that people use, run in the client namespace: Python's own, curl and wrk."""

import dataclasses
import email.message
import http.client
import re
import socket

from .network import BACKEND


@dataclasses.dataclass
class Response:
    status: int
    headers: email.message.Message  # Names are looked up in any letter case.
    body: bytes


@dataclasses.dataclass
class Load:
    """What wrk reports."""
    requests: int
    refused: int  # Responses other than 2xx and 3xx.
    socket_errors: int
    output: str


class _Unclosed:
    """Keeps http.client from closing a stream that holds further responses."""

    def __init__(self, stream):
        self._stream = stream

    def makefile(self, _mode):
        return self

    def close(self):
        pass

    def __getattr__(self, name):
        return getattr(self._stream, name)


def read_response(stream, method="GET"):
    """Reads the next response from `connection.makefile("rb")`."""
    with http.client.HTTPResponse(_Unclosed(stream), method=method) as response:
        response.begin()
        return Response(response.status, response.headers, response.read())


def head(path="/", method="GET", headers=None):
    """The bytes of a request's head."""
    fields = "".join(f"{name}: {value}\r\n"
                     for name, value in {"Host": "lab", **(headers or {})}.items())
    return f"{method} {path} HTTP/1.1\r\n{fields}\r\n".encode()


class Conversation:
    """One connection, on which a test chooses the bytes that go out and when to read."""

    def __init__(self, connection):
        self.socket = connection
        self.stream = connection.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def response(self, method="GET"):
        return read_response(self.stream, method)

    def get(self, path="/", headers=None):
        self.send(head(path, headers=headers))
        return self.response()


class Client:
    def __init__(self, namespace):
        self.namespace = namespace

    def connect(self, host=BACKEND, port=80, source=None, timeout=10):
        """A connected TCP socket that sends each write at once."""
        with self.namespace.entered():
            connection = socket.create_connection((host, port), timeout, source and (source, 0))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def http(self, host=BACKEND, port=80, **options):
        """An http.client connection that fails, rather than reconnects, once it is closed."""
        connection = http.client.HTTPConnection(host, port)
        connection.auto_open = False
        connection.sock = self.connect(host, port, **options)
        return connection

    def converse(self, **options):
        """A Conversation. The options are those of connect()."""
        return Conversation(self.connect(**options))

    def request(self, path="/", headers=None, method="GET", body=None, **options):
        """One request on a connection of its own. The options are those of connect()."""
        connection = self.http(**options)
        try:
            connection.request(method, path, body, headers or {})
            with connection.getresponse() as response:
                return Response(response.status, response.headers, response.read())
        finally:
            connection.close()

    def statuses(self, count, *arguments, **options):
        return [self.request(*arguments, **options).status for _ in range(count)]

    def curl(self, *arguments, **options):
        return self.namespace.run("curl", "-q", "-sSg", "--noproxy", "*", *arguments, **options)

    def wrk(self, *arguments, url=f"http://{BACKEND}/", seconds=1, connections=4):
        output = self.namespace.run("wrk", "-t1", f"-c{connections}", f"-d{seconds}s",
                                    "--timeout", "10s", *arguments, url,
                                    timeout=seconds + 30).stdout

        def total(pattern):
            return sum(map(int, re.findall(pattern, output)))

        return Load(total(r"(\d+) requests in"), total(r"3xx responses: (\d+)"),
                    total(r"(?:connect|read|write|timeout) (\d+)"), output)
