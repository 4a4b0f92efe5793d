"""Kills, reloads, forged segments and connections that Headgate did not see open."""

import concurrent.futures
import contextlib
import random
import re
import socket
import struct
import threading

import pytest

from lab import BACKEND, CLIENTS, head, wait_until

FIVE_AN_HOUR = {"rules": [{"name": "r", "limit": "5/h"}]}
ANNOUNCING = {"response": {"on_allowed": True}, "rules": [{"name": "r", "limit": "1000000/s"}]}
CONTENT = random.Random(1).randbytes(10_800)


class Downloader:
    """Fetches one file over and over, and holds every byte that it gets against the file."""

    def __init__(self, lab, path, done):
        self._lab, self._path, self._done = lab, path, done
        self.changed = self.resets = 0

    def run(self):
        while not self._done.is_set():
            try:
                with self._lab.client.connect(timeout=5) as connection:
                    while self._fetch(connection) and not self._done.wait(0.2):
                        pass
            except ConnectionResetError:
                self.resets += 1
            except OSError:
                pass

    def _fetch(self, connection):
        connection.sendall(head(self._path))
        received = body = b""
        while len(body) < len(CONTENT):
            if not (data := connection.recv(1 << 16)):
                return False
            received += data
            fields, _, body = received.partition(b"\r\n\r\n")
            is_right = CONTENT.startswith(body) and re.fullmatch(
                rb"HTTP/1\.1 200 OK(\r\n[\w-]+: [ -~]+)*" if body else rb"(?s).{0,999}", fields)
            assert is_right, received[:500]
        self.changed += b"RateLimit-Remaining" in fields
        return True


def test_a_hundred_clients_accept_no_wrong_byte_through_ten_kills(lab):
    appliance = lab.start(ANNOUNCING)
    path = lab.nginx.add_file("a", CONTENT)
    lab.lose(2)
    done = threading.Event()
    clients = [Downloader(lab, path, done) for _ in range(100)]
    with concurrent.futures.ThreadPoolExecutor(len(clients)) as pool:
        runs = [pool.submit(client.run) for client in clients]
        try:
            for kills in range(11):
                if kills:
                    appliance.kill()
                    appliance.start()
                appliance.wait_for_stats(
                    lambda stats: stats["events"]["quota_headers_added"] >= 100
                    and (not kills or stats["events"]["changed_stream_lost"]), "new responses", 60)
        finally:
            done.set()
        for run in runs:
            run.result()
    assert sum(client.changed for client in clients) >= 500
    assert sum(client.resets for client in clients) >= 10


def test_a_changed_download_goes_on_when_a_reload_takes_its_port_away(lab):
    appliance = lab.start(ANNOUNCING)
    content = CONTENT * 1000
    with lab.client.converse() as client:
        assert "RateLimit-Remaining" in client.get().headers
        client.send(head(lab.nginx.add_file("large", content)))
        appliance.reload({**ANNOUNCING, "inspect": {"http": [8080]}})
        is_intact = client.response().body == content
        assert is_intact
        assert "RateLimit-Remaining" not in client.get().headers


def lone_request(port):
    """A TCP segment from the first client's address, on no connection."""
    segment = struct.pack("!HHIIHHHH", port, 80, 1000, 2000, 0x5018, 0xffff, 0, 0) + head("/forged")
    words = (socket.inet_aton(CLIENTS[0]) + socket.inet_aton(BACKEND)
             + struct.pack("!HH", 6, len(segment)) + segment + bytes(len(segment) % 2))
    checksum = -int.from_bytes(words, "big") % 0xffff
    return segment[:16] + struct.pack("!H", checksum) + segment[18:]


def test_segments_of_no_connection_charge_nobody(lab):
    appliance = lab.start(FIVE_AN_HOUR)
    lab.client.curl("-o", "/dev/null", f"http://{BACKEND}:81/", check=False)  # For ARP.
    with lab.client_side.socket(kind=socket.SOCK_RAW, protocol=socket.IPPROTO_TCP) as raw:
        for port in range(2000, 2009):
            raw.sendto(lone_request(port), (BACKEND, 0))
        appliance.wait_for_stats(lambda stats: stats["drops"]["unknown_connection"] == 9, "resets")
    assert appliance.stats()["requests"]["seen"] == 0
    assert lab.client.statuses(6) == [200] * 5 + [429]


@pytest.mark.parametrize("inside", [5, 12, 20])
def test_an_older_connection_gets_at_most_two_requests_past_a_limit(lab, inside):
    appliance = lab.start(FIVE_AN_HOUR)
    with lab.client.converse() as client:
        appliance.kill()
        client.send(head()[:inside])
        wait_until(lambda: lab.client.request("/probe").status == 200, "the bypass")
        appliance.start()
        with contextlib.suppress(ConnectionError):
            for _ in range(50):
                client.send(head()[inside:] + head()[:inside])
                if client.response().status != 200:
                    break
    served = [each for each in lab.nginx.requests() if (each["path"], each["status"]) == ("/", 200)]
    assert 1 <= len(served) <= appliance.stats()["requests"]["allowed"] + 2


@pytest.mark.parametrize("part, restart", [
    (b"--batch\r\nContent-Type: application/http\r\n\r\n" + head() + b"\r\n", "kill"),
    (head(), "stop"),
], ids=["a batch across a kill", "a pipeline across a clean restart"])
def test_an_upload_that_quotes_requests_is_unharmed(lab, part, restart):
    appliance = lab.start({**FIVE_AN_HOUR, "state_dir": str(lab.folder / "state")})
    content = part * 20_000
    with lab.client.converse() as client:
        client.send(head("/files/a", "PUT", {"Content-Length": len(content)}) + part * 100)
        appliance.wait_for_stats(lambda stats: stats["requests"]["seen"] == 1, "the head")
        getattr(appliance, restart)()
        appliance.start()
        client.send(part * 19_900)
        assert client.response().status == 201
        assert client.get().status == 200
    assert appliance.stats()["requests"]["seen"] == 1
    is_intact = (lab.nginx.files / "a").read_bytes() == content
    assert is_intact


def test_requests_pipelined_behind_an_upload_that_began_unseen_are_limited(lab):
    appliance = lab.start(FIVE_AN_HOUR)
    with lab.client.converse() as client:
        client.send(head("/files/a", "PUT", {"Content-Length": len(CONTENT)}) + CONTENT[:100])
        appliance.wait_for_stats(lambda stats: stats["requests"]["seen"] == 1, "the head")
        appliance.kill()
        appliance.start()
        client.send(CONTENT[100:] + head() * 50)
        statuses = [client.response().status]
        while statuses[-1] != 429:
            statuses.append(client.response().status)
    assert statuses == [201] + [200] * 6 + [429]
    assert appliance.stats()["requests"]["allowed"] == 5
    assert [each["path"] for each in lab.nginx.requests()].count("/") == 6
