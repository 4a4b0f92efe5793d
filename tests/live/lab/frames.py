"""Raw Ethernet frames, for traffic that no ordinary socket makes."""

import socket
import struct

_ETH_P_ALL = 3
_SOL_PACKET = 263
_PACKET_AUXDATA = 8
_TP_STATUS_VLAN_VALID = 0x10
_AUXDATA = struct.Struct("IIIHHHH")

# Frames from this locally administered address are a test's own.
SOURCE = bytes.fromhex("02686761746a")


def ethernet(ether_type, payload, tags=(), destination=b"\xff" * 6):
    """A frame. `tags` holds (protocol identifier, VLAN id) pairs, the outermost first."""
    return (destination + SOURCE + b"".join(struct.pack("!HH", *tag) for tag in tags)
            + struct.pack("!H", ether_type) + payload)


class Tap:
    """Sends and receives whole frames on a namespace's interface."""

    def __init__(self, namespace, device="eth0", timeout=10):
        self._socket = namespace.socket(socket.AF_PACKET, socket.SOCK_RAW, timeout=timeout)
        self._socket.setsockopt(_SOL_PACKET, _PACKET_AUXDATA, 1)
        self._socket.bind((device, _ETH_P_ALL))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()

    def send(self, frame):
        self._socket.send(frame)

    def receive(self, wanted=lambda frame: frame[6:12] == SOURCE):
        """The next wanted frame to arrive; by default, the next that ethernet() made."""
        while True:
            frame, control, _, address = self._socket.recvmsg(
                1 << 16, socket.CMSG_SPACE(_AUXDATA.size))
            # The kernel takes the outer tag off before a packet socket sees the frame (packet(7)).
            status, *_, tag, tag_protocol = _AUXDATA.unpack(control[0][2])
            if status & _TP_STATUS_VLAN_VALID:
                frame = frame[:12] + struct.pack("!HH", tag_protocol, tag) + frame[12:]
            if address[2] != socket.PACKET_OUTGOING and wanted(frame):
                return frame
