"""The QEMU guest: Debian's kernel, systemd, an IOMMU, hugepages, and a pair of each NIC."""

import contextlib
import dataclasses
import functools
import json
import os
import pathlib
import shlex
import shutil
import socket

from lab import Namespace, Process, run
from lab.lab import short_folder

from . import kernel

QEMU = shlex.split(os.environ.get("HEADGATE_QEMU", "qemu-system-x86_64"))
CPUS = 4
# Emulation is slow, and slower on a busy host. No test waits this long unless it fails.
PATIENCE = 300

# Without iommu_platform, virtio would take DPDK's addresses for physical ones.
_VIRTIO = "virtio-net-pci,disable-legacy=on,iommu_platform=on"


@dataclasses.dataclass(frozen=True)
class Nic:
    device: str
    kernel_driver: str
    queues: int = 1


NICS = {
    "virtio": Nic(_VIRTIO, "virtio-pci"),
    "virtio-queues": Nic(f"{_VIRTIO},mq=on,vectors=14", "virtio-pci", queues=2 + CPUS),
    "virtio-rss": Nic(f"{_VIRTIO},mq=on,vectors=6,rss=on,hash=on", "virtio-pci", queues=2),
    "e1000e": Nic("e1000e", "e1000e"),
    "vmxnet3": Nic("vmxnet3", "vmxnet3"),
    "igb": Nic("igb", "igb"),
}


@functools.cache
def emulated_nics():
    """All of NICS but igb, which came with QEMU 8."""
    has_igb = shutil.which(QEMU[0]) and "igb options" in run(
        *QEMU, "-device", "igb,help", check=False).stdout
    return [name for name in NICS if name != "igb" or has_igb]


def in_guest(path):
    """Where the guest finds one of the host's files."""
    return f"/mnt/host{pathlib.Path(path).resolve()}"


class Machine:
    """The guest has no network but its NICs' taps, which start in the namespace `taps`."""

    def __init__(self, cleanup):
        self.folder = cleanup.enter_context(short_folder())
        self.taps = cleanup.enter_context(contextlib.closing(Namespace("qemu")))
        self.addresses = {}
        listeners = [cleanup.enter_context(self._listen(name)) for name in ("agent", "qmp")]
        self._qemu = Process(self.taps.command(*QEMU, *self._arguments()), self.folder / "qemu.log")
        cleanup.callback(self._qemu.kill)
        self._agent, self._qmp = (cleanup.enter_context(self._accept(each)) for each in listeners)
        self._monitor("qmp_capabilities")
        self._read_line(self._agent)

    def call(self, name, *arguments):
        """Calls one of the functions in agent.py."""
        print(json.dumps([name, *arguments]), file=self._agent, flush=True)
        answer = json.loads(self._read_line(self._agent))
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def shell(self, script, check=True):
        """Returns what it printed. The script ends at the first command that fails."""
        status, output = self.call("shell", script)
        assert not check or status == 0, f"`{script}` exited with {status}:\n{output}"
        return output

    def set_link(self, nic, end, up):
        """Plugs or pulls the cable of the first or second NIC of a pair."""
        self._monitor("set_link", name=f"{nic}-{end}", up=up)

    @staticmethod
    def tap(nic, end):
        return f"tap{list(NICS).index(nic)}{end}"

    def _arguments(self):
        agent = pathlib.Path(__file__).with_name("agent.py").resolve()
        # With the same addresses in each process, QEMU translates a program only once.
        command_line = (
            "console=ttyS0 quiet panic=-1 intel_iommu=on iommu=pt hugepages=256 ipv6.disable=1 "
            "net.ifnames=0 norandmaps mitigations=off init_on_alloc=0 no_timer_check nowatchdog "
            f"tsc=reliable cryptomgr.notests agent={agent}")
        return [
            "-nodefaults", "-display", "none", "-no-reboot", "-accel", "tcg", "-cpu", "Westmere",
            "-machine", "q35,kernel-irqchip=split,sata=off,smbus=off", "-smp", CPUS, "-m", "2G",
            "-device", "intel-iommu,intremap=on,aw-bits=48",  # It must be the first device.
            "-kernel", kernel.unpacked() / "kernel", "-initrd", kernel.make_initramfs(self.folder),
            "-append", command_line, "-serial", f"file:{self.folder}/console",
            "-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,"
                       "multidevs=remap",
            "-chardev", f"socket,id=agent,path={self.folder}/agent",
            "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent",
            "-qmp", f"unix:{self.folder}/qmp",
            *(word for nic in emulated_nics() for end in (0, 1) for word in self._plug(nic, end)),
        ]

    def _plug(self, name, end):
        nic, tap = NICS[name], self.tap(name, end)
        slot = 0x10 + 2 * list(NICS).index(name) + end
        words = ["-netdev",
                 f"tap,id={tap},ifname={tap},script=no,downscript=no,queues={nic.queues}"]
        place, self.addresses[name, end] = f"addr={slot:#x}", f"0000:00:{slot:02x}.0"
        if name == "igb":  # Its virtual functions need a bus of their own.
            words += ["-device", f"pcie-root-port,id=bus{end},chassis={end + 1},{place}"]
            place, self.addresses[name, end] = f"bus=bus{end}", f"0000:{end + 1:02x}:00.0"
        return [*words, "-device", f"{nic.device},id={name}-{end},netdev={tap},{place},romfile="]

    def _listen(self, name):
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(self.folder / name))
        listener.listen()
        listener.setblocking(False)
        return listener

    def _accept(self, listener):
        def accepted():
            with contextlib.suppress(BlockingIOError):
                return listener.accept()[0]

        with self._qemu.wait_until(accepted, "QEMU connecting", PATIENCE) as connection:
            connection.settimeout(PATIENCE)
            return connection.makefile("rw")

    def _read_line(self, stream):
        line = ""
        with contextlib.suppress(OSError):
            line = stream.readline()
        if not line:
            self._qemu.kill()  # So that the tests after this one fail at once.
            console = (self.folder / "console").read_text(errors="replace")
            raise AssertionError(f"the guest does not answer:\n{self._qemu.log()}{console[-4000:]}")
        return line

    def _monitor(self, command, **arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self._qmp, flush=True)
        while "return" not in (answer := json.loads(self._read_line(self._qmp))):
            assert "error" not in answer, answer
