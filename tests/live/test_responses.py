"""What needs the server's responses: quota headers, 429s that keep the connection, and charging
by status."""

import contextlib
import random
import signal

import pytest

from lab import BACKEND, BACKEND6, CLIENTS, head, wait_until

BOTH = {"on_allowed": True, "keep_alive": True}
ALICE = {"X-API-Key": "alice"}
BOB = {"X-API-Key": "bob"}
CONTENT = random.Random(1).randbytes(3_000_000)


def per_key(limit, response=BOTH):
    return {"response": response,
            "rules": [{"name": "api", "key": "header:X-API-Key", "limit": limit}]}


def remaining(response):
    return response.status, int(response.headers["RateLimit-Remaining"])


@pytest.mark.parametrize("driver, host, workers", [
    ("af_xdp", BACKEND, 1), ("af_packet", BACKEND6, 2)])
def test_remaining_counts_down_on_one_lossy_connection_that_outlasts_429s(
        new_lab, driver, host, workers):
    lab = new_lab(queues=workers)
    lab.start(per_key("5/h"), driver=driver, workers=workers)
    path = lab.nginx.add_file("big", CONTENT)
    with lab.client.converse(host=host, timeout=30) as client:
        lab.lose(2)
        answers = [client.get(path, key) for key in [ALICE] * 7 + [BOB]]
    assert [remaining(answer) for answer in answers] == [
        (200, 4), (200, 3), (200, 2), (200, 1), (200, 0), (429, 0), (429, 0), (200, 4)]
    assert all(answer.body == CONTENT for answer in answers if answer.status == 200)
    assert (len(lab.nginx.requests()), lab.nginx.connections()) == (6, 1)
    assert lab.backend_side.counter("TcpRetransSegs") > 100


@pytest.mark.parametrize("setting, value", [
    ("tcp_sack", 1), ("tcp_sack", 0), ("tcp_timestamps", 0), ("tcp_rmem", "4096 8192 8192")])
def test_a_lossy_pipeline_of_allowed_and_refused_requests_is_answered_in_order(
        new_lab, setting, value):
    lab = new_lab(nginx={"server": "gzip on; gzip_types *;"})  # Which makes it send chunks.
    lab.client_side.sysctl(f"net.ipv4.{setting}", value)
    lab.start(per_key("1/h") | {"rules": [
        {"name": "few", "match": {"header": ALICE}, "limit": "1/h"},
        {"name": "many", "limit": "1000/day"}]})
    path = lab.nginx.add_file("a", CONTENT[:20_000])
    upload = CONTENT[:5000]
    kinds = [("GET", 200, head(path)),
             ("GET", 200, head(path, headers={"Accept-Encoding": "gzip"})),
             ("HEAD", 200, head(path, "HEAD")),
             ("PUT", 204, head("/files/b", "PUT", {"Content-Length": 5000}) + upload),
             ("GET", 429, head(path, headers=ALICE)),
             ("HEAD", 429, head(path, "HEAD", ALICE))]
    lab.nginx.add_file("b", b"")
    choice = random.Random(3)
    with lab.client.converse(timeout=30) as client:
        assert client.get(headers=ALICE).status == 200
        lab.lose(2)
        left = 999
        for _ in range(6):
            batch = choice.choices(kinds, k=6)
            for _, _, request in batch:
                client.send(request)
            for method, status, _ in batch:
                left -= status != 429
                assert remaining(client.response(method)) == (status, 0 if status == 429 else left)
    assert (len(lab.nginx.requests()), lab.nginx.connections()) == (1000 - left, 1)
    assert (lab.nginx.files / "b").read_bytes() == upload


def test_the_body_of_a_refused_request_is_swallowed_with_it(lab):
    lab.start(per_key("1/h"))
    body = head("/inner", headers=BOB) * 10_000
    with lab.client.converse(timeout=30) as client:
        assert client.get(headers=ALICE).status == 200
        lab.lose(2)
        client.send(head("/files/a", "PUT", {**ALICE, "Content-Length": len(body)}))
        client.send(body)
        assert client.response().status == 429
        assert client.get("/last", BOB).status == 200
    assert [request["path"] for request in lab.nginx.requests()] == ["/", "/last"]


def test_a_429_passes_paws_after_a_repeated_syn_ack(lab):
    lab.start(per_key("1/h"))
    assert lab.client.request(headers=ALICE).status == 200
    lab.client_side.lose_first("tcp flags == syn | ack")
    with lab.client.converse() as client:
        assert client.get(headers=ALICE).status == 429
    assert lab.client_side.counter("TcpExtPAWSEstab") == 0


def test_a_backends_own_quota_header_is_not_doubled(new_lab):
    lab = new_lab(nginx={"server": "add_header ratelimit-limit 77;"})
    lab.start(per_key("5/h"))
    headers = lab.client.request(headers=ALICE).headers
    assert headers.get_all("RateLimit-Limit") == ["77"]
    assert headers.get_all("X-RateLimit-Limit") == ["5"]


HALF_REFUSED = """
local turn = 0
request = function()
  turn = turn + 1
  return wrk.format(nil, turn % 2 == 0 and "/closed" or "/")
end
"""


def test_wrk_half_refused_keeps_its_connections(lab, seconds=2, connections=16):
    appliance = lab.start({"response": BOTH, "rules": [
        {"name": "closed", "match": {"path": "/closed"}, "limit": "1/day"},
        {"name": "open", "limit": "100000000/s"}]})
    script = lab.folder / "half.lua"
    script.write_text(HALF_REFUSED)
    load = lab.client.wrk("-s", script, seconds=seconds, connections=connections)
    wait_until(lambda: not lab.backend_side.open_connections(), "the backend's connections to end")

    counted = appliance.stats()["requests"]
    print(load.output, counted)
    assert load.socket_errors == 0, load.output
    assert abs(load.requests - 2 * load.refused) <= connections + 3 < load.refused, load.output
    assert len(lab.nginx.requests()) == counted["allowed"]
    assert 0 <= counted["refused"] - load.refused <= connections
    assert lab.nginx.connections() == connections


def test_a_clean_stop_resets_changed_connections_and_no_others(lab):
    appliance = lab.start(per_key("1/h", {}))
    with lab.client.converse() as plain, contextlib.ExitStack() as later:
        assert plain.get(headers=ALICE).status == 200
        appliance.reload(per_key("1/h", {"keep_alive": True}))
        shifted = later.enter_context(lab.client.converse())
        assert shifted.get(headers=ALICE).status == 429
        assert shifted.get(headers=BOB).status == 200
        appliance.stop()
        with pytest.raises(ConnectionResetError):
            shifted.stream.read(1)
        wait_until(lambda: len(lab.backend_side.open_connections()) == 1, "the backend's reset")
        assert plain.get(headers=ALICE).status == 200


def test_a_clean_stop_lets_no_wrong_byte_into_a_shifted_download(lab):
    appliance = lab.appliance(per_key("100/s"))
    content = random.Random(1).randbytes(64 << 20)
    path = lab.nginx.add_file("large", content)
    for _ in range(3):
        appliance.start()
        received = bytearray()
        with lab.client.connect() as connection, pytest.raises(ConnectionResetError):
            connection.sendall(f"GET {path} HTTP/1.0\r\nX-API-Key: k\r\n\r\n".encode())
            while len(received) < 1 << 20:
                received += connection.recv(1 << 20)
            appliance.process.signal(signal.SIGTERM)
            while data := connection.recv(1 << 20):
                received += data
        assert appliance.process.wait() == 0
        appliance.kill()
        is_intact = content.startswith(received.split(b"\r\n\r\n", 1)[1])
        assert is_intact


def test_five_failed_logins_lock_a_client_out_and_good_ones_cost_nothing(lab):
    lab.start({"rules": [{"name": "logins", "match": {"path": "/status/*"}, "limit": "5/15min",
                          "charge_on_status": [401, 403]}]})
    good = "/status/200"
    with lab.client.converse() as client:
        for failure in (401, 403, 401, 401):
            assert [client.get(good).status for _ in range(5)] == [200] * 5
            assert client.get(f"/status/{failure}").status == failure
    assert lab.client.statuses(2, good) == [200, 200]
    assert lab.client.statuses(2, "/status/401") == [401, 429]
    assert lab.client.request(good).status == 429
    assert lab.client.request("/").status == 200
    assert lab.client.request(good, source=CLIENTS[1]).status == 200
