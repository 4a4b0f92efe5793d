"""The less common ways of HTTP/1.1, between two kernels' TCP."""

import random
import socket

import pytest

from lab import BACKEND, Conversation, head, wait_until

CONTENT = random.Random(1).randbytes(1_000_000)
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}
SWITCHING = (b"HTTP/1.1 101 Switching Protocols\r\n"
             b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")


def per_hour(count, **more):
    return {"rules": [{"name": "r", "limit": f"{count}/h"}], **more}


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def read_head(conversation):
    return b"".join(iter(conversation.stream.readline, b"\r\n")) + b"\r\n"


def logged(lab):
    return [(request["path"], request["status"]) for request in lab.nginx.requests()]


@pytest.fixture(params=[{}, {"on_allowed": True, "keep_alive": True}], ids=["plain", "shifted"])
def response(request):
    """Runs a test without and with the options that change the stream."""
    return request.param


def test_100_continue_comes_for_an_allowed_upload_and_429_for_a_refused_one(lab, response):
    lab.start(per_hour(1, response=response))
    asking = head("/files/a", "PUT", {"Content-Length": len(CONTENT), "Expect": "100-continue"})
    with lab.client.converse() as client:
        client.send(asking)
        assert read_head(client) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.send(CONTENT)
        assert client.response().status == 201
        client.send(asking)
        assert client.stream.read().startswith(b"HTTP/1.1 429 ")
    assert logged(lab) == [("/files/a", 201)]
    assert (lab.nginx.files / "a").read_bytes() == CONTENT


def test_a_chunked_upload_is_one_request_whatever_it_holds_and_despite_loss(lab, response):
    appliance = lab.start(per_hour(2, response=response))
    sizes = random.Random(2)
    pieces = [head() * sizes.choice([1, 3, 50, 1000]) for _ in range(150)]
    with lab.client.converse(timeout=30) as client:
        lab.lose(2)
        client.send(head("/files/a", "PUT", {"Transfer-Encoding": "chunked"})
                    + b"".join(map(chunk, pieces)) + b"0\r\nX-Sum: 1\r\n\r\n")
        assert client.response().status == 201
        assert [client.get().status for _ in range(2)] == [200, 429]
    assert (lab.nginx.files / "a").read_bytes() == b"".join(pieces)
    assert appliance.stats()["requests"]["seen"] == 3


def test_a_client_that_sends_a_whole_chunked_upload_first_still_reads_its_429(lab, response):
    lab.start(per_hour(1, response=response))
    with lab.client.converse() as client:
        assert client.get().status == 200
        client.send(head("/files/a", "PUT", {"Transfer-Encoding": "chunked"}))
        for _ in range(10):  # More than the socket's buffer holds.
            client.send(chunk(CONTENT))
        client.send(b"0\r\n\r\n")
        assert client.response().status == 429
        assert client.stream.read() == b""
    wait_until(lambda: not lab.backend_side.open_connections(), "the backend's connection to end")
    assert logged(lab) == [("/", 200)]


def test_a_429_follows_the_pipelined_responses_whole_and_in_order(lab, response):
    lab.start(per_hour(4, response=response))
    path = lab.nginx.add_file("a", CONTENT)
    requests = [(path, "GET"), (path, "HEAD"), ("/status/204", "GET"), (path, "GET"), ("/", "GET")]
    with lab.client.converse(timeout=30) as client:
        lab.lose(2)
        client.send(b"".join(head(*request) for request in requests))
        answers = [client.response(method) for _, method in requests]
    assert [answer.status for answer in answers] == [200, 200, 204, 200, 429]
    assert answers[0].body == answers[3].body == CONTENT
    assert len(lab.nginx.requests()) == 4


def test_a_client_that_closes_its_half_after_asking_gets_every_answer(lab, response):
    lab.start(per_hour(1, response=response))
    with lab.client.converse() as client:
        client.send(head() * 2)
        client.socket.shutdown(socket.SHUT_WR)
        assert [client.response().status for _ in range(2)] == [200, 429]
        assert client.stream.read() == b""


@pytest.fixture
def upgrading(new_lab, cleanup):
    """Returns an appliance and both ends of a connection whose client has asked for an upgrade."""
    def start(config):
        lab = new_lab(nginx=None)
        appliance = lab.start(config)
        listener = cleanup.enter_context(lab.backend_side.socket())
        listener.bind((BACKEND, 80))
        listener.listen()
        client = cleanup.enter_context(lab.client.converse())
        server = cleanup.enter_context(Conversation(listener.accept()[0]))
        server.socket.settimeout(10)
        client.send(head(headers=UPGRADE))
        assert read_head(server) == head(headers=UPGRADE)
        return appliance, client, server

    return start


def test_a_tunnel_that_the_server_agrees_to_is_not_read(upgrading, response):
    appliance, client, server = upgrading(per_hour(1, response=response))
    server.send(SWITCHING + b"\x81\x02hi")
    assert read_head(client).startswith(SWITCHING[:-2])
    assert client.stream.read(4) == b"\x81\x02hi"
    for message in (head(), CONTENT[:20_000], head()):
        for sender, receiver in ((client, server), (server, client)):
            sender.send(message)
            assert receiver.stream.read(len(message)) == message
    stats = appliance.stats()
    assert (stats["requests"]["seen"], stats["uninspected"]["tunnel"]) == (1, 1)


def test_opaque_reset_ends_a_tunnel_at_both_ends(upgrading):
    _, client, server = upgrading(per_hour(1, inspect={"opaque": "reset"}))
    server.send(SWITCHING)
    for end in (client, server):
        with pytest.raises(ConnectionResetError):
            end.stream.read(1)


def test_an_upgrade_that_the_server_ignores_hides_no_request(lab):
    appliance = lab.start(per_hour(2))
    with lab.client.converse() as client:
        client.send(head(headers=UPGRADE) + head() * 2)
        assert [client.response().status for _ in range(3)] == [200, 200, 429]
    assert appliance.stats()["uninspected"]["tunnel"] == 0


def test_a_lost_request_is_sent_again_while_the_one_behind_it_is_held(lab):
    appliance = lab.start(per_hour(2))
    with lab.client.converse() as client:
        lab.backend_side.lose_first("tcp flags & psh != 0")
        client.send(head(headers=UPGRADE) + head())
        assert [client.response().status for _ in range(2)] == [200, 200]
    assert appliance.stats()["drops"]["out_of_order"] == 0


def test_a_connection_met_in_the_middle_of_an_upload_is_limited_from_its_next_request(
        lab, response):
    appliance = lab.start(per_hour(2))
    with lab.client.converse() as client:
        appliance.configure(per_hour(2, response=response))
        client.send(head("/files/a", "PUT", {"Content-Length": len(CONTENT)}) + CONTENT[:500_000])
        appliance.kill()
        appliance.start()
        client.send(CONTENT[500_000:])
        assert client.response().status == 201
        assert [client.get().status for _ in range(3)] == [200, 200, 429]
    assert (lab.nginx.files / "a").read_bytes() == CONTENT
    assert appliance.stats()["uninspected"]["midstream"] == 1
