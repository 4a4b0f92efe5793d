"""Every kind of port on every NIC. The tests of a class share processes where they can."""

import contextlib
import random
import socket
import struct

import pytest

from lab import BACKEND, CLIENTS, Tap, ethernet

from .machine import PATIENCE, emulated_nics
from .sites import INTERFACES, SIDES, Bridge, fresh_key

EXPERIMENTAL = 0x88b5  # An EtherType that nothing reads.
HAS_RSS = ("virtio-rss", "igb")
PORTS = [(kind, nic) for kind in ("pci", "af_xdp", "af_packet") for nic in emulated_nics()
         # Only DPDK sets RSS up, and a packet socket knows nothing of queues.
         if kind == "pci" or nic != "virtio-rss"
         if (kind, nic) != ("af_packet", "virtio-queues")]


def one_worker(bridge):
    bridge.ensure_running(workers=1)


def jumbo_mtu(bridge):
    if bridge.kind != "pci" and bridge.site.nic == "vmxnet3":
        return 3000  # QEMU's model fails a frame that does not fit the driver's first buffer.
    if bridge.kind == "af_xdp" and bridge.site.nic == "igb":
        return 3000  # Under XDP, Intel's drivers take little more.
    return 3400 if bridge.kind == "af_xdp" else 9000


def two_workers(bridge):
    bridge.ensure_running(workers=2, dpdk={"mtu": jumbo_mtu(bridge)})


def assert_limits(site):
    assert site.statuses(15, "/limited", fresh_key()) == [200] * 10 + [429] * 5


def assert_bypassed(site):
    assert site.statuses(11, "/limited", fresh_key()) == [200] * 11


def assert_large_bodies_cross(site):
    content = random.randbytes(2 << 20)
    assert site.request(site.nginx.add_file("down", content)).body == content
    assert site.request("/files/up", method="PUT", body=content).status in (201, 204)
    assert (site.nginx.files / "up").read_bytes() == content


def assert_frames_cross(site, size):
    site.set_mtu(size + 8)
    with Tap(site.client_side, timeout=PATIENCE) as client, \
            Tap(site.backend_side, timeout=PATIENCE) as backend:
        for tags in ([], [(0x8100, 0xa007)], [(0x88a8, 5), (0x8100, 7)]):
            frame = ethernet(EXPERIMENTAL, random.randbytes(size), tags, b"\x02other")
            for sender, receiver in ((client, backend), (backend, client)):
                sender.send(frame)
                assert receiver.receive() == frame
    site.set_mtu(size)


def syn_with_a_wrong_checksum():
    def ip_header(checksum):
        return struct.pack("!BBHIBBH4s4s", 0x45, 0, 40, 0, 64, socket.IPPROTO_TCP, checksum,
                           socket.inet_aton(CLIENTS[3]), socket.inet_aton(BACKEND))

    checksum = -sum(struct.unpack("!10H", ip_header(0))) % 0xffff
    tcp = struct.pack("!HHIIBBHHH", 4000, 80, 1, 0, 0x50, 0x02, 1000, 0x0bad, 0)
    return ethernet(0x0800, ip_header(checksum) + tcp + bytes(6), destination=b"\x02other")


@pytest.fixture(scope="class")
def bridge(request, sites):
    kind, nic = request.param
    with contextlib.ExitStack() as cleanup:
        made = Bridge(cleanup, sites(nic), kind)
        if kind != "pci":
            made.prepare_interfaces()
        yield made


def on(ports):
    return pytest.mark.parametrize("bridge", ports, indirect=True, ids="-".join, scope="class")


class PortTests:
    def test_one_worker_limits(self, bridge):
        one_worker(bridge)
        assert_limits(bridge.site)
        assert all(port["promiscuous"] for port in bridge.stats()["ports"].values())

    def test_a_large_download_and_upload_are_intact(self, bridge):
        one_worker(bridge)
        assert_large_bodies_cross(bridge.site)
        assert not bridge.stats()["drops"]["bad_checksum"]

    def test_full_size_frames_cross_with_their_tags(self, bridge):
        one_worker(bridge)
        assert_frames_cross(bridge.site, 1500)

    def test_a_wrong_checksum_is_not_taken_for_good(self, bridge):
        one_worker(bridge)
        if bridge.kind == "pci":
            offload = "on" if bridge.site.nic in ("e1000e", "igb") else "off"
            assert f"checksum offload {offload}" in bridge.log()
        with Tap(bridge.site.client_side) as client:
            client.send(syn_with_a_wrong_checksum())
        bridge.wait_for_stats(lambda stats: stats["drops"]["bad_checksum"] == 1, "the drop")

    def test_it_starts_after_a_crash_and_two_workers_limit(self, bridge):
        one_worker(bridge)
        self.crash_and_start_two_workers(bridge)
        assert_limits(bridge.site)

    def test_both_directions_meet_on_one_worker(self, bridge):
        two_workers(bridge)
        before = bridge.stats()["workers"]
        # Only a worker that sees both the request and its response can charge this rule.
        assert bridge.site.statuses(15, "/status/403", fresh_key()) == [403] * 10 + [429] * 5
        handed_off = sum(worker["handed_off"] - earlier["handed_off"]
                         for worker, earlier in zip(bridge.stats()["workers"], before))
        if bridge.kind == "pci" and bridge.site.nic in HAS_RSS:
            assert "steering: symmetric RSS" in bridge.log()
            assert handed_off == 0
        else:
            assert "steering: in software" in bridge.log()
            assert handed_off > 0

    def test_jumbo_frames_cross(self, bridge):
        two_workers(bridge)
        assert_frames_cross(bridge.site, jumbo_mtu(bridge))
        assert_large_bodies_cross(bridge.site)

    def test_link_loss_is_passed_on_and_recovers(self, bridge):
        two_workers(bridge)
        can_hold = bridge.kind != "pci" or bridge.site.nic == "igb"
        words = ": held down until" if can_hold else ": cannot be held down"
        earlier = bridge.log().count(words)  # On a busy host, a link can be slow to come up.
        bridge.machine.set_link(bridge.site.nic, 1, up=False)
        try:
            bridge.wait_until(lambda: bridge.log().count(words) > earlier, "the loss being noticed")
            assert not bridge.stats()["ports"]["inside"]["link_up"]
            if bridge.kind != "pci":
                assert not bridge.stats()["ports"]["outside"]["link_up"]
        finally:
            bridge.machine.set_link(bridge.site.nic, 1, up=True)
        bridge.site.wait_until_frames_cross()
        assert_limits(bridge.site)


@on([port for port in PORTS if port[0] != "af_xdp"])
class TestWithoutBypass(PortTests):
    def crash_and_start_two_workers(self, bridge):
        bridge.kill()
        two_workers(bridge)


@on([port for port in PORTS if port[0] == "af_xdp"])
class TestWithBypass(PortTests):
    def crash_and_start_two_workers(self, bridge):
        with bridge.site.requests_keep_crossing():
            bridge.kill()
            assert_bypassed(bridge.site)
            two_workers(bridge)

    def test_a_stop_leaves_the_bypass_and_the_bans(self, bridge):
        two_workers(bridge)
        site, banned = bridge.site, CLIENTS[1]
        assert site.request(source=banned).status == 200
        bridge.ask("ban", address=banned)
        bridge.wait_until(
            lambda: not site.crosses(source=banned, seconds=0.3)
            and bridge.stats()["xdp_drops"]["banned"], "a drop in XDP")
        with site.requests_keep_crossing():
            bridge.stop()
        assert_bypassed(site)
        assert_large_bodies_cross(site)
        assert not site.crosses(source=banned)


def test_a_port_that_is_no_longer_promiscuous_is_noticed(cleanup, sites):
    bridge = Bridge(cleanup, sites("virtio"), "af_xdp")
    bridge.start()
    bridge.machine.shell(f"ip link set {INTERFACES[1]} promisc off")
    remedy = f"ip link set {INTERFACES[1]} promisc on"
    assert [bridge.stats()["ports"][side]["promiscuous"] for side in SIDES] == [True, False]
    assert f"`{remedy}`" in bridge.doctor()
    assert not bridge.site.crosses()
    bridge.wait_until(lambda: f"`{remedy}`" in bridge.log(), "the warning")
    bridge.machine.shell(remedy)
    assert_limits(bridge.site)


def test_doctor_finds_hardware_gro_under_a_packet_socket(cleanup, sites):
    bridge = Bridge(cleanup, sites("virtio"), "af_packet")
    bridge.configure()
    bridge.machine.shell(f"ethtool -K {INTERFACES[0]} rx-gro-hw off")
    findings = bridge.doctor()
    assert f"`ethtool -K {INTERFACES[1]} rx-gro-hw off`" in findings
    assert f"`ethtool -K {INTERFACES[0]} rx-gro-hw off`" not in findings


def test_doctor_finds_the_hosts_address_on_a_pci_device(cleanup, sites):
    bridge = Bridge(cleanup, sites("virtio"), "af_packet")
    bridge.ports = [{"pci": address} for address in bridge.site.addresses]
    bridge.configure()
    bridge.machine.shell(f"ip address add 192.0.2.9/24 dev {INTERFACES[0]}")
    assert f"error    ports.outside: {INTERFACES[0]} carries this host's" in bridge.doctor()


def test_four_workers_start_without_hugepages_and_with_device_arguments(cleanup, sites):
    bridge = Bridge(cleanup, sites("virtio"), "pci")
    bridge.ports = [{"pci": f"{address},speed=25000"} for address in bridge.site.addresses]
    bridge.start(workers=4, dpdk={"eal_args": ["--no-huge"]})
    assert "steering: in software" in bridge.log()
    assert_limits(bridge.site)
