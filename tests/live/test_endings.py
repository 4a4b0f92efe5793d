"""However a request ends on the wire, its place is freed once and its cost is settled."""

import socket
import struct

import pytest

from lab import head, wait_until

OK = b"HTTP/1.1 200 OK\r\n"
EMPTY = b"Content-Length: 0\r\n\r\n"


def receive(end, size):
    with end.makefile("rb") as stream:
        return stream.read(size)


class Exchange:
    """One connection, of which the test plays both ends."""

    def __init__(self, lab, listener, cleanup):
        self.client = cleanup.enter_context(lab.client.connect())
        self.server = cleanup.enter_context(listener.accept()[0])
        self.server.settimeout(10)

    def ask(self, data):
        self.client.sendall(data)
        assert receive(self.server, len(data)) == data

    def answer(self, data):
        self.server.sendall(data)
        assert receive(self.client, len(data)) == data

    def stop_asking(self):
        self.client.shutdown(socket.SHUT_WR)
        assert self.server.recv(1) == b""


def reset(end):
    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    end.close()


@pytest.fixture
def start(new_lab, cleanup):
    """Gives a maker of Exchanges, and a function that reads how much of the rule is used."""
    def with_rule(rule, **more):
        lab = new_lab(nginx=None)
        with lab.backend_side.entered():
            listener = cleanup.enter_context(socket.create_server(("", 80)))
        listener.settimeout(10)
        appliance = lab.start({"rules": [{"name": "r", "key": "all", **rule}], **more})
        return (lambda: Exchange(lab, listener, cleanup),
                lambda: appliance.ask("show", "r", "all")["limits"][0]["used"])
    return with_rule


# The request, what leaves it in flight, and what ends it.
ENDINGS = {
    "the last byte": (head(), lambda x: x.answer(OK + b"Content-Length: 2\r\n\r\na"),
                      lambda x: x.answer(b"b")),
    "the last chunk": (head(), lambda x: x.answer(OK + b"Transfer-Encoding: chunked\r\n\r\n"),
                       lambda x: x.answer(b"1\r\na\r\n0\r\n\r\n")),
    "a head without a body": (head(method="HEAD"), None,
                              lambda x: x.answer(OK + b"Content-Length: 2\r\n\r\n")),
    "a final response": (head(), lambda x: x.answer(b"HTTP/1.1 100 Continue\r\n\r\n"),
                         lambda x: x.answer(OK + EMPTY)),
    "an answer to a client that has stopped sending": (head(), Exchange.stop_asking,
                                                       lambda x: x.answer(OK + EMPTY)),
    "an upgrade": (head(headers={"Connection": "upgrade", "Upgrade": "websocket"}), None,
                   lambda x: x.answer(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")),
    "a close that ends the body": (head(), lambda x: x.answer(OK + b"\r\na"),
                                   lambda x: x.server.close()),
    "a close without a response": (head(), None, lambda x: x.server.close()),
    "a response that is not HTTP": (head(), None, lambda x: x.answer(b"nonsense\r\n\r\n")),
    "the server's reset": (head(), None, lambda x: reset(x.server)),
    "the client's reset": (head(), None, lambda x: reset(x.client)),
}


def test_a_request_is_in_flight_until_it_ends_and_is_released_once(start):
    connect, in_flight = start({"count": "in_flight", "limit": 5})
    connect().ask(head())  # It stays, so that a second release would show.
    for name, (request, go_on, end) in ENDINGS.items():
        exchange = connect()
        exchange.ask(request)
        if go_on:
            go_on(exchange)
        assert in_flight() == 2, f"before {name}"
        end(exchange)
        wait_until(lambda: in_flight() < 2, f"a release by {name}")
        exchange.client.close()
        exchange.server.close()

    pipeline = connect()
    pipeline.ask(head() * 3)
    assert in_flight() == 4
    pipeline.answer(OK + EMPTY)
    assert in_flight() == 3
    reset(pipeline.client)
    wait_until(lambda: in_flight() == 1, "the release of a pipeline")


def test_a_request_that_is_never_answered_is_released_when_its_connection_times_out(start):
    connect, in_flight = start({"count": "in_flight", "limit": 1}, tables={"idle": "1s"})
    connect().ask(head())
    wait_until(lambda: in_flight() == 0, "the time-out")
    connect().ask(head())


@pytest.mark.parametrize("scope", ["global", "exact"])
def test_only_a_final_response_settles_a_cost(start, redis, scope):
    connect, used = start({"limit": "1000/31d", "cost": 10, "cost_header": "X-Cost", "scope": scope,
                           "charge_on_status": [200], "reserve": True},
                          redis={"url": redis.url, "timeout": "10s"})

    def comes_to(amount):
        wait_until(lambda: used() == amount, f"a use of {amount}")

    early = connect()
    early.ask(head(method="POST", headers={"Expect": "100-continue", "Content-Length": "1"}))
    early.answer(b"HTTP/1.1 100 Continue\r\nX-Cost: 0\r\n\r\n")
    comes_to(10)
    early.ask(b"a")
    early.answer(OK + b"X-Cost: 100\r\n" + EMPTY)
    comes_to(100)

    pipeline = connect()
    pipeline.ask(head() * 3)
    pipeline.stop_asking()
    comes_to(130)
    pipeline.answer(b"HTTP/1.1 500 Oops\r\nX-Cost: 50\r\n" + EMPTY + OK + b"x-co")
    pipeline.answer(b"st: 3\r\n" + EMPTY)
    comes_to(113)
    reset(pipeline.server)
    connect().ask(head())
    comes_to(123)  # The request that got no response stays charged.
