"""One pair of the guest's NICs, with a client and nginx on the host at its two ends."""

import concurrent.futures
import contextlib
import itertools
import re
import signal
import threading

import yaml

from lab import BACKEND, CLIENTS, Client, Namespace, binary, wait_until
from lab.nginx import Nginx

from .machine import CPUS, NICS, PATIENCE, in_guest

INTERFACES = ("eth0", "eth1")
SIDES = ("outside", "inside")
CONFIG_PATH = "/run/lab/headgate.yaml"
LOG_PATH = "/run/lab/headgate.log"
RULES = [
    {"name": "limited", "match": {"path": "/limited"}, "key": "header:X-Key", "limit": "10/h"},
    {"name": "failures", "match": {"route": "/status/403"}, "key": "header:X-Key", "limit": "10/h",
     "charge_on_status": [403]},
]

_keys = itertools.count()


def fresh_key():
    """Headers that give a request a bucket that no earlier one has used."""
    return {"X-Key": str(next(_keys))}


class Site:
    """It lasts as long as the guest, because a tap ends with its namespace."""

    def __init__(self, cleanup, machine, nic):
        self.machine, self.nic = machine, nic
        self.addresses = [machine.addresses[nic, end] for end in (0, 1)]
        self.client_side, self.backend_side = self.ends = [
            cleanup.enter_context(contextlib.closing(Namespace(role)))
            for role in ("client", "backend")]
        for end, (namespace, addresses) in enumerate(zip(self.ends, (CLIENTS, [BACKEND]))):
            tap = machine.tap(nic, end)
            machine.taps.ip(f"link set {tap} netns {namespace.name}")
            namespace.ip(f"link set {tap} name eth0", "link set eth0 up", "link set lo up",
                         *(f"address add {address}/24 dev eth0" for address in addresses))
        self.client = Client(self.client_side)
        folder = machine.folder / nic
        folder.mkdir()
        self.nginx = Nginx(self.backend_side, folder)
        cleanup.callback(self.nginx.process.kill)
        self.nginx.wait_until_ready()

    @contextlib.contextmanager
    def bound(self, driver):
        """With a driver of the kernel's, the NICs are eth0 and eth1."""
        devices = " ".join(self.addresses)
        try:
            if driver:
                self.machine.shell(f"""cd /sys/bus/pci; for device in {devices}; do
                    echo {driver} >devices/$device/driver_override; echo $device >drivers_probe
                    done""")
            yield
        finally:
            if driver == "virtio-pci":
                # Linux 6.1 hangs if the device goes while it has the queues that XDP adds.
                self.machine.shell(f"for nic in {' '.join(INTERFACES)}; do "
                                   "ip link set $nic xdp off; done")
            self.machine.shell(f"""cd /sys/bus/pci/devices; for device in {devices}; do
                [ ! -e $device/driver ] || echo $device >$device/driver/unbind
                echo >$device/driver_override; done""")

    def set_mtu(self, mtu):
        for end in self.ends:
            end.ip(f"link set eth0 mtu {mtu}")

    def request(self, *arguments, **options):
        return self.client.request(*arguments, **{"timeout": PATIENCE, **options})

    def statuses(self, count, *arguments, **options):
        return [self.request(*arguments, **options).status for _ in range(count)]

    def crosses(self, path="/", seconds=1, **options):
        try:
            return self.request(path, timeout=seconds, **options).status == 200
        except OSError:
            return False

    def wait_until_frames_cross(self):
        """By ARP, which no rule counts."""
        def resolved():
            self.client_side.ip("neighbour flush dev eth0")
            with contextlib.suppress(OSError), self.client.connect(port=9, timeout=0.5):
                pass
            return "lladdr" in self.client_side.run("ip", "neighbour", "show", BACKEND).stdout

        wait_until(resolved, "a frame crossing", PATIENCE)

    @contextlib.contextmanager
    def requests_keep_crossing(self, expected=frozenset({200})):
        """Sends one request after another while the block runs. Each must be answered."""
        done = threading.Event()

        def send():
            statuses = [self.request().status]
            while not done.wait(0.3):
                statuses.append(self.request().status)
            return set(statuses)

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            statuses = pool.submit(send)
            try:
                yield
            finally:
                done.set()
        assert statuses.result() <= expected


class Bridge:
    """`headgate run` in the guest, on a site's NICs as `pci`, `af_xdp` or `af_packet` ports."""

    def __init__(self, cleanup, site, kind):
        self.site, self.kind, self.machine = site, kind, site.machine
        self._pid = self._settings = None
        cleanup.enter_context(
            site.bound("vfio-pci" if kind == "pci" else NICS[site.nic].kernel_driver))
        cleanup.callback(self.stop)
        if kind == "pci":
            self.ports = [{"pci": address} for address in site.addresses]
        else:
            self.ports = [{"interface": name, "driver": kind} for name in INTERFACES]

    def prepare_interfaces(self):
        """As the manual says. ethtool fails for a feature that the driver cannot change."""
        self.machine.shell(f"""for nic in {' '.join(INTERFACES)}; do
            ethtool -K $nic gro off lro off rx-gro-hw off rxvlan off || true
            ethtool -L $nic combined 2 || true; done""")

    def configure(self, workers=1, **settings):
        self.machine.call("write", CONFIG_PATH, yaml.safe_dump({
            "ports": dict(zip(SIDES, self.ports)), "workers": list(range(CPUS - workers, CPUS)),
            "tables": {"connections": 4096, "keys": 4096}, "rules": RULES, **settings}))

    def ensure_running(self, **settings):
        """Keeps the process that runs, if it has these settings, since a start takes seconds."""
        if self._settings != settings:
            self.stop()
            self.start(**settings)

    def start(self, **settings):
        self.configure(**settings)
        self.site.set_mtu(settings.get("dpdk", {}).get("mtu", 1500))
        self._pid = self.machine.call(
            "spawn", [in_guest(binary("headgate")), "run", "-c", CONFIG_PATH], LOG_PATH)
        self.wait_until(lambda: re.search(r"\bready\b", self.log()), "ready")
        self.wait_for_stats(lambda stats: all(port["link_up"] for port in stats["ports"].values()),
                            "both links")
        self.site.wait_until_frames_cross()
        self._settings = settings

    def stop(self):
        if self._pid:
            assert self._end(signal.SIGTERM) == 0, self.log()

    def kill(self):
        assert self._end(signal.SIGKILL) == -signal.SIGKILL, self.log()

    def doctor(self):
        return self.machine.shell(f"{in_guest(binary('headgate'))} doctor -c {CONFIG_PATH}", False)

    def log(self):
        return self.machine.call("read", LOG_PATH)

    def ask(self, command, **fields):
        return self.machine.call("control", {"command": command, **fields})

    def stats(self):
        return self.ask("stats")

    def wait_until(self, probe, what):
        def probe_while_running():
            assert self.machine.call("status", self._pid) is None, f"it exited:\n{self.log()}"
            return probe()

        return wait_until(probe_while_running, what, PATIENCE, pause=0.3)

    def wait_for_stats(self, holds, what):
        self.wait_until(lambda: holds(self.stats()), what)

    def _end(self, signal_number):
        pid, self._pid, self._settings = self._pid, None, None
        status = self.machine.call("end", pid, signal_number)
        print(self.log())
        return status
