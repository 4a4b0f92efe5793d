"""Limits that need no cleartext, and the bans that refusals earn."""

import socket
import ssl

import pytest

from lab import BACKEND, CLIENTS, wait_until

CURL_TLS_FAILED = 35
QUIC = (BACKEND, 443)


def rule(**fields):
    return {"rules": [{"name": "r", **fields}]}


def refused(appliance):
    return appliance.stats()["rules"]["r"]["refused"]


def curl_tls(lab, name, *options):
    """Returns curl's exit status."""
    return lab.client.curl("-k", "--fail", "--resolve", f"{name}:443:{BACKEND}", *options,
                           f"https://{name}/", check=False).returncode


def shake_hands(lab, name, protocols=(), **options):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_alpn_protocols([*protocols, "http/1.1"])
    with lab.client.connect(port=443, **options) as connection:
        context.wrap_socket(connection, server_hostname=name).close()


def test_a_handshake_limit_on_one_server_name_leaves_another_untouched(new_lab):
    lab = new_lab(nginx={"tls": True})
    appliance = lab.start(rule(count="handshakes", match={"host": "a.example"}, limit="2/h",
                               action="reset"))
    assert [curl_tls(lab, "a.example"), curl_tls(lab, "a.example", "--tls-max", "1.2")] == [0, 0]
    for _ in range(3):
        assert curl_tls(lab, "a.example") == CURL_TLS_FAILED
        assert curl_tls(lab, "b.example") == 0
    assert [request["host"] for request in lab.nginx.requests()] == (
        ["a.example"] * 2 + ["b.example"] * 3)
    assert refused(appliance) == 3


def test_a_dropped_hello_of_several_segments_is_charged_once(new_lab):
    lab = new_lab(nginx={"tls": True})
    appliance = lab.start(rule(count="handshakes", key="host", limit="1/h"))
    padding = [letter * 250 for letter in "abcdefghijkl"]
    shake_hands(lab, "a.example", padding)
    with pytest.raises(TimeoutError):
        shake_hands(lab, "a.example", padding, timeout=0.8)  # Time for two retransmissions.
    shake_hands(lab, "b.example", padding)
    assert appliance.stats()["rules"]["r"].items() >= {"matched": 3, "refused": 1}.items()


def test_ja4_counts_a_kind_of_client_over_all_its_addresses(new_lab):
    lab = new_lab(nginx={"tls": True})
    lab.start(rule(count="handshakes", key="ja4", limit="2/h", action="reset"))
    assert [curl_tls(lab, "a.example", "--interface", source) for source in CLIENTS[:3]] == [
        0, 0, CURL_TLS_FAILED]
    assert curl_tls(lab, "a.example", "--tls-max", "1.2") == 0


def test_connections_are_counted_on_any_port_and_their_requests_are_not(new_lab):
    lab = new_lab(nginx={"server": "listen 8000;"})
    lab.start(rule(count="connections", match={"port": 8000}, limit="2/h", action="reset"))
    for _ in range(2):
        with lab.client.converse(port=8000) as client:
            assert [client.get().status for _ in range(3)] == [200] * 3
    with pytest.raises(ConnectionRefusedError):
        lab.client.connect(port=8000)
    assert lab.client.request(port=8000, source=CLIENTS[1]).status == 200
    assert lab.client.request().status == 200


def test_a_dropped_syn_is_charged_once_and_earns_no_ban(lab):
    appliance = lab.start(rule(count="connections", limit="1/h",
                               ban={"after": 1, "within": "1min", "for": "1h"}))
    with lab.client.converse() as first, lab.client_side.socket(timeout=0) as second:
        second.connect_ex((BACKEND, 80))
        appliance.wait_for_stats(lambda stats: stats["drops"]["connection_limit"] >= 2,
                                 "the SYN to come again")
        assert first.get().status == 200
    assert refused(appliance) == 1
    assert appliance.stats()["tables"]["bans"]["used"] == 0


@pytest.mark.parametrize("ending", ["client", "server", "reset"])
def test_open_connections_are_capped_and_one_that_ends_makes_room(lab, cleanup, ending):
    lab.start(rule(count="open_connections", limit=2, action="reset"))

    def connects():
        try:
            return cleanup.enter_context(lab.client.converse())
        except ConnectionRefusedError:
            return None

    first, second, third = connects(), connects(), connects()
    assert (first.get().status, second.get().status, third) == (200, 200, None)
    with first:
        if ending == "server":
            first.get(headers={"Connection": "close"})
            assert first.stream.read() == b""
        elif ending == "reset":
            first.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
    assert wait_until(connects, "room", timeout=5).get().status == 200
    assert not connects()


@pytest.mark.parametrize("count, limit", [("packets", "10/h"), ("bytes", "11000/h")])
def test_udp_is_policed_for_each_client(lab, cleanup, count, limit):
    appliance = lab.start(rule(count=count, match={"port": 443}, limit=limit))
    server = cleanup.enter_context(lab.backend_side.socket(kind=socket.SOCK_DGRAM))
    server.bind(QUIC)
    for source, datagrams in ((CLIENTS[0], 30), (CLIENTS[1], 1)):
        assert lab.client.request(source=source).status == 200  # ARP would reorder the two.
        with lab.client_side.socket(kind=socket.SOCK_DGRAM) as client:
            client.bind((source, 0))
            for _ in range(datagrams):
                client.sendto(bytes(1000), QUIC)
    assert [server.recvfrom(2000)[1][0] for _ in range(11)] == [CLIENTS[0]] * 10 + [CLIENTS[1]]
    assert appliance.stats()["drops"]["packet_limit"] == 20


def test_refusals_earn_a_ban_that_every_kind_of_port_enforces(lab, driver):
    appliance = lab.start(rule(limit="1/h", ban={"after": 3, "within": "1min", "for": "10min"}),
                          driver=driver)
    assert lab.client.statuses(4) == [200, 429, 429, 429]
    wait_until(lambda: CLIENTS[0] in appliance.ctl("bans").stdout, "the ban")

    def dropped():
        with pytest.raises(TimeoutError):
            lab.client.connect(timeout=0.1)
        stats = appliance.stats()
        return stats["xdp_drops" if driver == "af_xdp" else "drops"]["banned"]

    wait_until(dropped, "a counted drop")
    assert lab.client.request(source=CLIENTS[1]).status == 200
    appliance.ctl("unban", CLIENTS[0])
    assert lab.client.request().status == 429
