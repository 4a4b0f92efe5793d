"""Whatever is admitted, or is none of Headgate's business, crosses unchanged."""

import hashlib
import random
import socket

from lab import BACKEND, BACKEND6, Tap, ethernet

ONE_AN_HOUR = "rules: [{name: r, limit: 1/h}]"
PLENTY = "rules: [{name: r, limit: 1000/s}]"


def assert_round_trip_is_intact(lab, size):
    content = random.Random(1).randbytes(size)
    digest = hashlib.sha256(content).hexdigest()
    (lab.folder / "up").write_bytes(content)
    url = f"http://{BACKEND}/files/big"
    lab.client.curl("--fail", "-T", lab.folder / "up", url, timeout=120)
    lab.client.curl("--fail", "-o", lab.folder / "down", url, timeout=120)
    for copy in (lab.nginx.files / "big", lab.folder / "down"):
        assert hashlib.sha256(copy.read_bytes()).hexdigest() == digest


def test_100_mb_cross_intact_both_ways(lab, driver):
    appliance = lab.start(PLENTY, driver=driver)
    assert_round_trip_is_intact(lab, 100_000_000)
    assert appliance.stats()["requests"]["seen"] == 2


def test_bodies_cross_intact_through_two_workers_and_loss(new_lab, driver):
    lab = new_lab(queues=2)
    appliance = lab.start(PLENTY, driver=driver, workers=2)
    lab.lose(2)
    assert_round_trip_is_intact(lab, 3_000_000)
    assert appliance.stats()["requests"]["seen"] == 2


def test_tls_and_other_ports_are_not_counted(new_lab):
    lab = new_lab(nginx={"tls": True, "server": "listen 8000;"})
    appliance = lab.start(ONE_AN_HOUR)
    for url in (f"https://{BACKEND}/", f"http://{BACKEND}:8000/"):
        assert lab.client.curl("-k", url, url, url).stdout == "ok\n" * 3
    assert appliance.stats()["requests"]["seen"] == 0


def test_udp_crosses_both_ways_also_in_fragments(lab, driver):
    lab.start(ONE_AN_HOUR, driver=driver)
    for family, host in ((socket.AF_INET, BACKEND), (socket.AF_INET6, BACKEND6)):
        with (lab.backend_side.socket(family, socket.SOCK_DGRAM) as server,
              lab.client_side.socket(family, socket.SOCK_DGRAM) as client):
            server.bind((host, 80))
            for size in (1, 1400, 9000):
                datagram = random.Random(size).randbytes(size)
                client.sendto(datagram, (host, 80))
                server.sendto(*server.recvfrom(size))
                assert client.recv(size) == datagram


def test_foreign_and_tagged_frames_cross_unchanged_and_in_order(lab, driver):
    lab.start(ONE_AN_HOUR, driver=driver)
    experimental, lacp = 0x88B5, 0x8809
    frames = [
        ethernet(lacp, bytes(range(110)), destination=bytes.fromhex("0180c2000002")),
        ethernet(experimental, bytes(1500), destination=bytes.fromhex("02000000beef")),
        ethernet(experimental, bytes(46), tags=[(0x8100, 0xA007)]),
        ethernet(experimental, bytes(46), tags=[(0x88A8, 7), (0x8100, 9)]),
        *(ethernet(experimental, bytes([number]) * 46) for number in range(50)),
    ]
    with Tap(lab.client_side) as outside, Tap(lab.backend_side) as inside:
        for near, far in ((outside, inside), (inside, outside)):
            for frame in frames:
                near.send(frame)
            assert [far.receive() for _ in frames] == frames
