"""Ports, queues and workers: whatever is not limited crosses as it came."""

import concurrent.futures
import os
import random
import socket
import time

import pytest

from lab import BACKEND, BACKEND6, Tap, ethernet, wait_until

NO_LIMIT = {"rules": [{"name": "wide", "limit": "1000000/s"}]}
EXPERIMENTAL = 0x88b5  # An EtherType that nothing reads.


def has_link(namespace):
    return "LOWER_UP" in namespace.run("ip", "link", "show", "eth0").stdout


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as stat:
        user, system = stat.read().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("queues, workers", [(1, 1), (1, 2), (4, 1), (4, 2)])
def test_every_queue_is_read_and_both_directions_meet(new_lab, driver, queues, workers):
    lab = new_lab(queues=queues)
    # Only a worker that sees both the request and its response can charge this rule.
    rule = {"name": "failures", "limit": "40/h", "charge_on_status": [403]}
    appliance = lab.start({"rules": [rule]}, driver=driver, workers=workers)
    content = random.Random(1).randbytes(2 << 20)
    assert lab.client.request(lab.nginx.add_file("large", content)).body == content
    assert lab.client.statuses(43, "/status/403") == [403] * 40 + [429] * 3
    stats = appliance.stats()
    assert stats["ports"]["inside"]["rx_bytes"] > len(content)
    assert stats["ports"]["outside"]["tx_bytes"] > len(content)
    assert any(worker["handed_off"] for worker in stats["workers"]) == (workers > 1)


def test_a_flow_keeps_its_order_between_workers(lab, driver):
    lab.start(NO_LIMIT, driver=driver, workers=2)
    with lab.backend_side.socket(kind=socket.SOCK_DGRAM) as server:
        server.bind((BACKEND, 4000))
        for _ in range(8):
            with lab.client_side.socket(kind=socket.SOCK_DGRAM) as client:
                for number in range(100):
                    client.sendto(bytes([number]), (BACKEND, 4000))
                assert [server.recv(1)[0] for _ in range(100)] == list(range(100))


def test_full_size_frames_cross_with_their_tags(new_lab, driver):
    lab = new_lab(nginx=None)
    for end in (lab.client_side, lab.backend_side):
        end.ip("link set eth0 mtu 1508")
    lab.start(NO_LIMIT, driver=driver)
    with Tap(lab.client_side) as client, Tap(lab.backend_side) as backend:
        for tags in ([], [(0x8100, 0)], [(0x8100, 0xa007)], [(0x88a8, 5), (0x8100, 7)]):
            frame = ethernet(EXPERIMENTAL, random.randbytes(1500), tags)
            for sender, receiver in ((client, backend), (backend, client)):
                sender.send(frame)
                assert receiver.receive() == frame


@pytest.mark.parametrize("driver, mtu", [("af_xdp", 3400), ("af_packet", 9000)])
def test_jumbo_frames_cross(new_lab, driver, mtu):
    lab = new_lab(mtu=mtu, nginx=None)
    lab.start({**NO_LIMIT, "dpdk": {"mtu": mtu}}, driver=driver)
    with Tap(lab.client_side) as client, Tap(lab.backend_side) as backend:
        frame = ethernet(EXPERIMENTAL, random.randbytes(mtu))
        client.send(frame)
        assert backend.receive() == frame


def test_a_fragmented_datagram_crosses(lab, driver):
    lab.start(NO_LIMIT, driver=driver, workers=2)
    with (lab.backend_side.socket(kind=socket.SOCK_DGRAM) as server,
          lab.client_side.socket(kind=socket.SOCK_DGRAM) as client):
        server.bind((BACKEND, 4000))
        datagram = random.randbytes(20000)
        client.sendto(datagram, (BACKEND, 4000))
        assert server.recv(1 << 16) == datagram


def test_a_packet_socket_finishes_the_checksums_that_a_peer_left_to_its_nic(lab):
    for end in (lab.client_side, lab.backend_side):
        end.run("ethtool", "-K", "eth0", "tx", "on", "tso", "off", "gso", "off")
    appliance = lab.start({"rules": [{"name": "r", "limit": "2/h"}]}, driver="af_packet")
    content = random.randbytes(100_001)
    for host in (BACKEND, BACKEND6):
        assert lab.client.request(lab.nginx.add_file("file", content), host=host).body == content
    with (lab.backend_side.socket(kind=socket.SOCK_DGRAM) as server,
          lab.client_side.socket(kind=socket.SOCK_DGRAM) as client):
        server.bind((BACKEND, 4000))
        client.sendto(b"odd", (BACKEND, 4000))
        assert server.recv(9) == b"odd"
    assert lab.client.statuses(2) == [200, 429]
    assert appliance.stats()["drops"]["bad_checksum"] == 0


def test_a_port_that_will_not_transmit_is_counted_and_loses_no_buffer(new_lab):
    lab = new_lab(nginx=None)
    # A memif server without a client takes nothing.
    deaf = {"vdev": f"net_memif0,role=server,socket={lab.folder}/memif"}
    appliance = lab.start({**NO_LIMIT, "ports": {"inside": deaf}}, driver="af_packet")
    with Tap(lab.client_side) as client:
        # More frames in all than the pool has buffers.
        for sent in range(500, 20001, 500):
            for _ in range(500):
                client.send(ethernet(EXPERIMENTAL, bytes(46)))
            appliance.wait_for_stats(lambda stats: stats["ports"]["inside"]["tx_dropped"] >= sent,
                                     "the drops being counted")


def test_two_appliances_share_a_host(new_lab):
    labs = [new_lab(), new_lab()]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(lambda lab: lab.start({"rules": [{"name": "r", "limit": "1/h"}]}), labs))
    for lab in labs:
        assert lab.client.statuses(2) == [200, 429]


def test_link_loss_is_passed_on_and_recovers(lab, driver):
    lab.start(NO_LIMIT, driver=driver)
    for cut, far in ((lab.backend_side, lab.client_side), (lab.client_side, lab.backend_side)):
        assert lab.client.request().status == 200
        time.sleep(0.3)  # The appliance must have seen the link in order to miss it.
        cut.ip("link set eth0 down")
        wait_until(lambda: not has_link(far), "the far side losing its link")
        cut.ip("link set eth0 up")
        wait_until(lambda: has_link(far), "the far side getting its link back")
    assert lab.client.request().status == 200


def test_a_stop_leaves_no_port_held_down(lab):
    appliance = lab.start(NO_LIMIT)
    time.sleep(0.3)
    lab.backend_side.ip("link set eth0 down")
    wait_until(lambda: not has_link(lab.client_side), "the client losing its link")
    appliance.stop()
    lab.backend_side.ip("link set eth0 up")
    assert lab.client.request().status == 200


def test_an_idle_appliance_sleeps(lab, driver):
    appliance = lab.start(NO_LIMIT, driver=driver)
    assert lab.client.request().status == 200
    before = cpu_seconds(appliance.process.pid)
    time.sleep(2)
    # Wide enough for a build with sanitizers, and far below a worker that spins.
    assert cpu_seconds(appliance.process.pid) - before < 0.4


def test_other_threads_keep_off_the_workers_cpu(lab):
    pid = lab.start(NO_LIMIT).process.pid
    last = max(os.sched_getaffinity(0))
    masks = [os.sched_getaffinity(int(thread)) for thread in os.listdir(f"/proc/{pid}/task")]
    assert [mask for mask in masks if last in mask] == [{last}]
