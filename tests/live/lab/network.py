"""Three namespaces in a row:  client [eth0] - [outside] appliance [inside] - [eth0] backend."""

import contextlib
import ctypes
import json
import os
import secrets
import socket

from .process import run

BACKEND = "10.80.0.1"
BACKEND6 = "fd80::1"
# The first of each family is the default source. Each IPv6 client has a /64 of its own.
CLIENTS = [f"10.80.0.{10 + n}" for n in range(4)]
CLIENTS6 = [f"fd80:0:0:{1 + n}::10" for n in range(4)]

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _set_namespace(file):
    if _libc.setns(file.fileno(), _CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), f"setns {file.name}")


class Namespace:
    def __init__(self, role):
        self.name = f"headgate-{os.getpid()}-{secrets.token_hex(3)}-{role}"
        run("ip", "netns", "add", self.name)

    def close(self):
        run("ip", "netns", "delete", self.name)

    def command(self, *words):
        """The command line that runs `words` in here, under the same process id."""
        return ["ip", "netns", "exec", self.name, *words]

    def run(self, *words, **options):
        with self.entered():
            return run(*words, **options)

    def ip(self, *lines):
        """Runs each line as the arguments of ip(8)."""
        self.run("ip", "-batch", "-", input="\n".join(lines) + "\n")

    @contextlib.contextmanager
    def entered(self):
        """Moves the calling thread in. Sockets and processes that it makes meanwhile stay in."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as here:
            _set_namespace(here)
            try:
                yield
            finally:
                _set_namespace(home)

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM, protocol=0, timeout=10):
        with self.entered():
            made = socket.socket(family, kind, protocol)
        made.settimeout(timeout)
        return made

    def sysctl(self, name, value):
        with self.entered(), open("/proc/sys/" + name.replace(".", "/"), "w") as setting:
            setting.write(str(value))

    def open_connections(self):
        """One line of ss(8) for each TCP connection that an application here could still hold."""
        return self.run("ss", "-Htn", "state", "connected", "exclude", "time-wait",
                        ).stdout.splitlines()

    def counter(self, name):
        """One of the kernel's network counters, by its name in nstat(8)."""
        return json.loads(self.run("nstat", "-asjz", name).stdout)["kernel"][name]

    def lose(self, percent):
        """From now on, drops this share of the TCP segments that arrive on eth0."""
        self._drop(percent and f"numgen random mod 10000 <= {round(percent * 100) - 1}")

    def lose_first(self, match):
        """Drops the next TCP segment to arrive that fits an nft(8) expression, and no other."""
        self._drop(f"{match} numgen inc mod 1000000000 == 0")

    def _drop(self, match):
        script = ["add table inet loss",
                  "add chain inet loss arriving { type filter hook prerouting priority 0; }",
                  "flush chain inet loss arriving"]
        if match:
            script.append(f"add rule inet loss arriving iifname eth0 meta l4proto tcp {match} drop")
        self.run("nft", "-f", "-", input="\n".join(script) + "\n")


def wire(client, appliance, backend, queues, mtu):
    """Joins the namespaces and gives the two ends their addresses. The appliance gets none."""
    appliance.sysctl("net.ipv6.conf.default.disable_ipv6", 1)
    shape = f"mtu {mtu} numrxqueues {queues} numtxqueues {queues}"
    for port, end in (("outside", client), ("inside", backend)):
        end.sysctl("net.ipv6.conf.default.accept_dad", 0)
        appliance.ip(f"link add {port} {shape} type veth peer name eth0 {shape} netns {end.name}",
                     f"link set {port} up", "link set lo up")
        # With offloads on, a veth hands over unfinished checksums and frames beyond the MTU.
        for namespace, device in ((appliance, port), (end, "eth0")):
            namespace.run("ethtool", "-K", device, "tx", "off", "tso", "off", "gso", "off",
                          "gro", "off", "rxvlan", "off", "txvlan", "off")
    _bring_up(backend, [BACKEND], [BACKEND6])
    _bring_up(client, CLIENTS, CLIENTS6)


def _bring_up(end, addresses, addresses6):
    # The kernel avoids a deprecated address as a source, which makes the first the default.
    end.ip("link set lo up", "link set eth0 up",
           *(f"address add {address}/24 dev eth0" for address in addresses),
           f"address add {addresses6[0]}/48 dev eth0 nodad",
           *(f"address add {address}/48 dev eth0 nodad preferred_lft 0"
             for address in addresses6[1:]))
