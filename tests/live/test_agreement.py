"""Headgate and nginx find the same requests in the same bytes, however they are spelt and cut.

HEADGATE_SEEDS sets the number of streams in each test, and HEADGATE_LOSS a loss in percent.
"""

import collections
import concurrent.futures
import errno
import ipaddress
import json
import os
import socket
import time

import pytest

import request_streams
from lab import CLIENTS, wait_until

SEEDS = int(os.environ.get("HEADGATE_SEEDS", "300"))
LOSS_PERCENT = float(os.environ.get("HEADGATE_LOSS", "0"))
SOURCES = ipaddress.ip_network("10.128.0.0/9")  # Each stream has an address, and so a bucket.
WIDE = 1000
OUR_400 = b'{"error":"bad_request"'

# As a proxy, nginx reads a request to its end before it serves it.
NGINX = {
    "server": 'location = /early { return 200 "early"; } location ~ . { proxy_pass http://app; }',
    "http": """proxy_ignore_client_abort on; proxy_http_version 1.1; proxy_set_header Connection "";
               upstream app { server 127.0.0.1:81; keepalive 64; }
               server { listen 127.0.0.1:81; access_log off; return 200 "ok"; }""",
}


def source_of(seed):
    return str(SOURCES[1 + seed])


def talk(lab, seed):
    """Sends a stream, and returns all that came back before the connection ended."""
    received = b""
    with lab.client.connect(source=source_of(seed), timeout=30) as connection:
        try:
            for piece, pause in request_streams.pieces(seed):
                connection.sendall(piece)
                time.sleep(pause)
            connection.shutdown(socket.SHUT_WR)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.ECONNRESET, errno.ENOTCONN):
                raise
        try:
            while data := connection.recv(1 << 16):
                received += data
        except ConnectionResetError:
            pass
        except TimeoutError:
            pytest.fail(f"seed {seed} hangs after {received}: {request_streams.pieces(seed)}")
    return received


def send_all(lab, seeds):
    """By seed: what the client received, and the requests that nginx served."""
    lab.client_side.ip(f"route add local {SOURCES} dev lo")
    lab.client_side.sysctl("net.ipv4.tcp_autocorking", 0)
    lab.client_side.sysctl("net.ipv4.conf.all.arp_announce", 2)
    lab.backend_side.ip(f"route add {SOURCES} via {CLIENTS[0]}")
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        received = dict(zip(seeds, pool.map(lambda seed: talk(lab, seed), seeds)))
    # It logs a connection's last request only once it has closed the connection.
    wait_until(lambda: "nginx" not in lab.backend_side.run("ss", "-Htnp", "sport = 80").stdout,
               "nginx closing every connection")
    served = collections.defaultdict(list)
    for request in lab.nginx.requests():
        if request["status"] == 200:
            served[request["client"]].append((request["method"], request["target"]))
    return received, {seed: served[source_of(seed)] for seed in seeds}


def charged(appliance, seed):
    """What `headgatectl show` would tell, without a process for each stream."""
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(appliance.socket_path))
        question = {"version": 1, "command": "show", "rule": "r", "key": source_of(seed)}
        control.sendall(json.dumps(question).encode() + b"\n")
        with control.makefile() as reply:
            state = json.load(reply)["result"]
    return state["limit"] - state["remaining"]


@pytest.mark.parametrize("limit", [WIDE, 2], ids=["unlimited", "limited"])
@pytest.mark.parametrize("shifts", [False, True], ids=["plain", "on_allowed_and_keep_alive"])
def test_nginx_serves_only_what_was_counted_and_nothing_gets_a_needless_400(
        new_lab, limit, shifts):
    seeds = range(2 * shifts + (limit == WIDE), 4 * SEEDS, 4)
    bare, lab = new_lab(nginx=NGINX), new_lab(nginx=NGINX)
    bare.bridge()
    appliance = lab.start({
        "tables": {"keys": 4 * SEEDS},
        "response": {"on_allowed": shifts, "keep_alive": shifts},
        "rules": [{"name": "r", "limit": f"{limit}/day", "algorithm": "sliding_log"}]})
    lab.lose(LOSS_PERCENT)
    _, expected = send_all(bare, seeds)
    received, served = send_all(lab, seeds)

    for seed in seeds:
        story = f"seed {seed}: {request_streams.pieces(seed)} got {received[seed]}"
        assert len(served[seed]) <= charged(appliance, seed) <= limit, story
        assert served[seed] == expected[seed][:limit], story
        if OUR_400 in received[seed]:
            answered = len(served[seed]) + received[seed].count(b"HTTP/1.1 429 ")
            assert answered >= len(expected[seed]), story

    # The streams must fall on both sides of what is accepted.
    stats = appliance.stats()
    total = sum(map(len, served.values()))
    print(f"{SEEDS} streams: nginx served {total}; {stats['requests']}; {stats['events']}")
    assert total > SEEDS and SEEDS / 20 < stats["events"]["bad_request"] < SEEDS / 2
    assert (stats["requests"]["refused"] > SEEDS / 5) == (limit != WIDE)
