"""The less common ways of TCP, as the kernel has them."""

import contextlib
import socket

import pytest

from lab import BACKEND, CLIENTS, Client, Conversation, Namespace, head, wait_until

ONE_AN_HOUR = {"rules": [{"name": "r", "limit": "1/h"}]}
DATA = "tcp flags & psh != 0"


@pytest.mark.parametrize("keep_alive", [False, True])
def test_a_lost_429_is_sent_again_and_counted_once(lab, keep_alive):
    appliance = lab.start({**ONE_AN_HOUR, "response": {"keep_alive": keep_alive}})
    with lab.client.converse() as client:
        assert client.get().status == 200
        lab.client_side.lose_first(DATA)
        assert client.get().status == 429
    stats = appliance.stats()
    assert stats["requests"]["refused"] == 1 <= stats["events"]["reply_resent"]


@pytest.mark.parametrize("keep_alive", [False, True])
def test_a_long_429_reaches_a_client_with_small_segments_and_a_small_window(lab, keep_alive):
    body = "wait " * 1600
    lab.start({**ONE_AN_HOUR, "response": {"keep_alive": keep_alive, "body": body}})
    assert lab.client.request().status == 200
    connection = lab.client_side.socket()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 300)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    connection.connect((BACKEND, 80))
    with Conversation(connection) as client:
        assert client.get().body == body.encode()


def test_a_request_in_a_fast_open_syn_is_counted_once(new_lab):
    lab = new_lab(nginx=None)
    for side in (lab.client_side, lab.backend_side):
        side.sysctl("net.ipv4.tcp_fastopen", 0x607)  # Both roles, every listener, no cookie needed.
    lab.start_nginx()
    appliance = lab.start(ONE_AN_HOUR)
    for status in (200, 429):
        with Conversation(lab.client_side.socket(timeout=None)) as client:
            client.socket.sendto(head(), socket.MSG_FASTOPEN, (BACKEND, 80))
            client.socket.settimeout(10)
            assert client.response().status == status
    assert lab.client_side.counter("TcpExtTCPFastOpenActiveFail") > 0
    assert (appliance.stats()["requests"]["seen"], len(lab.nginx.requests())) == (2, 1)


def test_a_server_that_answers_with_syn_cookies_is_guarded(lab):
    lab.backend_side.sysctl("net.ipv4.tcp_syncookies", 2)
    lab.start(ONE_AN_HOUR)
    assert lab.client.statuses(2) == [200, 429]
    assert lab.backend_side.counter("TcpExtSyncookiesRecv") == 2
    wait_until(lambda: not lab.backend_side.open_connections(), "the backend's connections to end")


def test_a_port_can_be_used_again_at_once_after_a_429(lab):
    lab.start({"rules": [{"name": "r", "limit": "1/h", "match": {"path": "/few"}}]})
    for path, status in (("/few", 200), ("/few", 429), ("/", 200), ("/few", 429), ("/", 200)):
        wait_until(lambda: not lab.client_side.open_connections(), "the port to be free")
        with Conversation(lab.client_side.socket()) as client:
            client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            client.socket.bind((CLIENTS[0], 20000))
            client.socket.connect((BACKEND, 80))
            assert client.get(path, {"Connection": "close"}).status == status
            assert client.stream.read() == b""
    assert lab.client_side.counter("TcpExtTCPSynRetrans") == 0


def test_limits_hold_when_responses_take_another_way(lab):
    lab.client_side.ip(f"link add back type veth peer name back netns {lab.backend_side.name}",
                       "link set back up")
    lab.backend_side.ip("link set back up", f"route add {CLIENTS[0]} dev back")
    lab.backend_side.run("ethtool", "-K", "back", "tx", "off")
    for side, device in ((lab.client_side, "back"), (lab.backend_side, "eth0")):
        for name in ("all", device):
            side.sysctl(f"net.ipv4.conf.{name}.rp_filter", 0)
    appliance = lab.start({"rules": [{"name": "r", "limit": "3/h"}]})
    path = lab.nginx.add_file("a", bytes(100_000))
    with lab.client.converse() as client:
        assert [client.get(path).status for _ in range(4)] == [200, 200, 200, 429]
    assert lab.client.request().status == 429
    assert appliance.stats()["ports"]["inside"]["rx_bytes"] < 10_000
    wait_until(lambda: not lab.backend_side.open_connections(), "the backend's connections to end")


@pytest.fixture
def far_client(lab, cleanup):
    """A client behind a router that passes only 1,280 bytes to it, which neither end knows."""
    far = cleanup.enter_context(contextlib.closing(Namespace("far")))
    router = lab.client_side
    router.sysctl("net.ipv4.ip_forward", 1)
    router.ip(f"link add far type veth peer name eth0 netns {far.name}", "link set far up",
              "address add 10.81.0.1/24 dev far", "route add 10.81.0.2 dev far mtu lock 1280")
    far.ip("link set eth0 up", "address add 10.81.0.2/24 dev eth0",
           "route add default via 10.81.0.1")
    far.run("ethtool", "-K", "eth0", "tx", "off", "tso", "off", "gso", "off")
    lab.backend_side.ip(f"route add 10.81.0.0/24 via {CLIENTS[0]}")
    return Client(far)


@pytest.mark.parametrize("on_allowed", [False, True])
def test_a_large_response_finds_its_way_through_a_narrow_path(lab, far_client, on_allowed):
    lab.start({"rules": [{"name": "r", "limit": "9999/h"}], "response": {"on_allowed": on_allowed}})
    path = lab.nginx.add_file("a", bytes(20_000))
    with far_client.converse() as client:
        for _ in range(500):  # Their quota headers shift the stream by more than that response.
            client.get()
        assert client.get(path).body == bytes(20_000)


@pytest.mark.parametrize("port, falls_back", [(80, True), (81, False)])
def test_multipath_falls_back_to_plain_tcp_only_where_requests_are_read(new_lab, port, falls_back):
    lab = new_lab(nginx=None)
    lab.start(ONE_AN_HOUR)
    tcp_is_mptcp = 43
    with (lab.backend_side.socket(protocol=socket.IPPROTO_MPTCP) as server,
          lab.client_side.socket(protocol=socket.IPPROTO_MPTCP) as client):
        server.bind((BACKEND, port))
        server.listen()
        client.connect((BACKEND, port))
        request = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
        client.sendall(request)
        with server.accept()[0] as accepted:
            assert accepted.recv(100) == request
        assert client.getsockopt(socket.IPPROTO_TCP, tcp_is_mptcp) == (not falls_back)


def test_a_connection_goes_on_after_one_exchange_took_another_path(lab):
    lab.start({"rules": [{"name": "r", "limit": "2/h"}]})
    lab.client_side.ip(f"link add detour type veth peer name detour netns {lab.backend_side.name}")
    ends = [(lab.client_side, BACKEND), (lab.backend_side, CLIENTS[0])]
    with lab.client.converse() as client:
        assert client.get().status == 200
        for side, peer in ends:
            side.ip("link set detour up", f"route add {peer} dev detour")
        assert client.get().status == 200
        wait_until(lambda: "timer:(on" not in lab.backend_side.run("ss", "-Hnto").stdout,
                   "the response to be acknowledged")
        lab.client_side.ip("link del detour")
        assert [client.get().status, client.get().status] == [200, 429]
