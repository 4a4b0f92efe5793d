"""A memif port, whose peer is another process."""

import ctypes
import os
import pathlib
import time

from lab import binary, run, wait_until

SEIZE, INTERRUPT, DETACH, ANY_THREAD = 0x4206, 0x4207, 17, 0x40000000


def test_the_program_has_no_munmap_of_its_own():
    defined = run("nm", "--dynamic", "--defined-only", binary("headgate")).stdout.split()
    assert "munmap" not in defined


def test_rings_outlast_a_burst_when_the_peer_dies(new_lab):
    labs = [new_lab(nginx=None), new_lab(nginx=None)]
    socket = f"socket={labs[0].folder}/memif,socket-abstract=no"
    peer, appliance = (
        lab.start({"rules": [{"name": "r", "limit": "1/s"}], "ports": {"inside": {
            "vdev": f"net_memif0,role={role},{socket}"}}}, driver="af_packet")
        for lab, role in zip(labs, ("server", "client")))
    process = pathlib.Path(f"/proc/{appliance.process.pid}")

    def has_rings():
        return "memif_region" in (process / "maps").read_text()

    appliance.wait_for_stats(lambda stats: stats["ports"]["inside"]["link_up"], "the link")
    worker, = (int(task.name) for task in (process / "task").iterdir()
               if (task / "comm").read_text() == "worker-0\n")
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(SEIZE, worker, None, None) == 0 and ptrace(INTERRUPT, worker, None, None) == 0
    os.waitpid(worker, ANY_THREAD)
    try:
        peer.kill()
        time.sleep(0.3)  # The driver would have unmapped them by now.
        assert has_rings()
    finally:
        ptrace(DETACH, worker, None, None)
    wait_until(lambda: not has_rings(), "the rings to go")
    assert not appliance.stats()["ports"]["inside"]["link_up"]
