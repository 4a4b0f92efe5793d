"""The lab itself, with a kernel bridge for an appliance. A failure here is not Headgate's."""

import pytest

from lab import BACKEND, BACKEND6, CLIENTS, CLIENTS6, Tap, ethernet, read_response


def test_nothing_crosses_an_empty_appliance(lab):
    with pytest.raises(TimeoutError):
        lab.client.connect(timeout=0.2)


def test_nginx_logs_each_client_address(lab):
    lab.bridge()
    lab.client.request()
    lab.client.request(source=CLIENTS[2])
    lab.client.request(host=BACKEND6)
    lab.client.request(host=BACKEND6, source=CLIENTS6[1])
    assert [request["client"] for request in lab.nginx.requests()] == [
        CLIENTS[0], CLIENTS[2], CLIENTS6[0], CLIENTS6[1]]


def test_pipelined_responses_are_read_one_by_one(lab):
    lab.bridge()
    with lab.client.connect() as connection, connection.makefile("rb") as stream:
        connection.sendall(b"GET /status/403 HTTP/1.1\r\nHost: a\r\n\r\n"
                           b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
        assert [read_response(stream).status for _ in range(2)] == [403, 200]
        assert len(lab.backend_side.open_connections()) == 1


def test_tls_ends_at_nginx_or_at_haproxy(new_lab):
    lab = new_lab(nginx={"tls": True}, queues=2)
    lab.bridge()
    lab.haproxy()
    assert lab.client.curl("-k", f"https://{BACKEND}/").stdout == "ok\n"
    assert lab.client.curl("-k", f"https://{CLIENTS[1]}:8443/").stdout == "ok\n"


def test_loss_can_be_set_and_lifted(lab):
    lab.bridge()
    lab.lose(100)
    with pytest.raises(TimeoutError):
        lab.client.connect(timeout=0.2)
    lab.lose(0)
    assert lab.client.request().status == 200


def test_a_tap_sees_tags(lab):
    lab.bridge()
    frame = ethernet(0x88B5, bytes(50), tags=[(0x88A8, 7), (0x8100, 9)])
    with Tap(lab.client_side) as near, Tap(lab.backend_side) as far:
        near.send(frame)
        assert far.receive() == frame
