"""An L4 balancer that wraps the client's packets, and the end of its tunnel on the backend.

Both are TUN devices served by one thread, so that the kernel needs no tunnel modules.
"""

import fcntl
import os
import select
import socket
import struct
import threading

from .network import BACKEND, BACKEND6, CLIENTS, CLIENTS6

SERVICE = "10.90.0.1"  # The address that clients connect to.
# Each kind's IP protocol, and the header that it puts before the client's packet.
TUNNELS = {
    "ipip": (socket.IPPROTO_IPIP, b""),
    "ip-in-ipv6": (socket.IPPROTO_IPIP, b""),
    "gre": (socket.IPPROTO_GRE, bytes.fromhex("2000 0800 0000002a")),  # With a key.
    "gue": (socket.IPPROTO_UDP, bytes.fromhex("0004 0000")),
}

_GUE_PORT = 6080
_TUNSETIFF = 0x400454ca
_IFF_TUN_WITHOUT_HEADER = 0x1001


def _open_tun(cleanup, namespace):
    with namespace.entered():
        device = os.open("/dev/net/tun", os.O_RDWR)
    cleanup.callback(os.close, device)
    fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", b"tun0", _IFF_TUN_WITHOUT_HEADER))
    namespace.ip("link set tun0 mtu 1400 up")
    for name in ("all", "default", "tun0", "eth0"):
        namespace.sysctl(f"net.ipv4.conf.{name}.rp_filter", 0)
    return device


class Balancer:
    """Responses return unwrapped: through the appliance, or past it if `direct_return`."""

    def __init__(self, lab, cleanup, kind, direct_return):
        protocol, self._header = TUNNELS[kind]
        family, self.address, backend = (
            (socket.AF_INET6, CLIENTS6[3], BACKEND6) if kind == "ip-in-ipv6"
            else (socket.AF_INET, CLIENTS[3], BACKEND))
        is_udp = protocol == socket.IPPROTO_UDP
        self._has_ip_header = family == socket.AF_INET and not is_udp
        self._sender, self._receiver = (
            cleanup.enter_context(end.socket(
                family, socket.SOCK_DGRAM if is_udp else socket.SOCK_RAW, protocol))
            for end in (lab.client_side, lab.backend_side))
        self._destination = (backend, _GUE_PORT if is_udp else 0)
        self._sender.bind((self.address, 0))
        self._receiver.bind(self._destination)

        self._entrance = _open_tun(cleanup, lab.client_side)
        self._exit = _open_tun(cleanup, lab.backend_side)
        lab.client_side.ip(f"route add {SERVICE} dev tun0 src {CLIENTS[0]}")
        lab.backend_side.ip(f"address add {SERVICE} dev tun0")
        if direct_return:
            self._lay_direct_path(lab)
        self._stopping = threading.Event()
        thread = threading.Thread(target=self._carry)
        thread.start()
        cleanup.callback(lambda: (self._stopping.set(), thread.join()))

    @staticmethod
    def _lay_direct_path(lab):
        lab.client_side.ip(f"link add back type veth peer name back netns {lab.backend_side.name}",
                           "link set back up")
        lab.backend_side.ip("link set back up", "route add default dev back table 9",
                            f"rule add from {SERVICE} ipproto tcp table 9")

    def _carry(self):
        while not self._stopping.is_set():
            ready, _, _ = select.select([self._entrance, self._receiver], [], [], 0.05)
            if self._entrance in ready and (packet := os.read(self._entrance, 2048))[0] >> 4 == 4:
                self._sender.sendto(self._header + packet, self._destination)
            if self._receiver in ready:
                wrapped = self._receiver.recv(2048)
                os.write(self._exit, wrapped[20 * self._has_ip_header + len(self._header):])
