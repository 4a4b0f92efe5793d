"""A port that will not transmit and a pool without buffers are counted, and leave no trace."""

import signal

import pytest

from lab import Tap, ethernet, run

RULES = {"rules": [{"name": "r", "limit": "1/h", "match": {"path": "/limited"}}]}
EXPERIMENTAL = 0x88b5  # An EtherType that nothing reads.
STEP = 500  # Frames that a receive queue has room for.
# A worker's spare buffers, and sent frames that the driver has yet to take back.
KEPT_BUFFERS = 128

# The pool is sized so that no traffic can empty it, so this is preloaded into `headgate run`. While
# HOG_FILE exists, the worker takes every free buffer whenever it is about to nap.
BUFFER_HOG = """
#define _GNU_SOURCE
#include <rte_lcore.h>
#include <rte_mempool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void hog(void) {
  static void* taken[1 << 16];
  static unsigned count;
  struct rte_mempool* pool = rte_mempool_lookup("frames");
  if (access(getenv("HOG_FILE"), F_OK) == 0) {
    while (count < RTE_DIM(taken) && rte_mempool_get(pool, &taken[count]) == 0) ++count;
  } else {
    while (count > 0) rte_mempool_put(pool, taken[--count]);
  }
}

int nanosleep(const struct timespec* length, struct timespec* left) {
  // Only the worker's own thread can reach the buffers in its cache.
  if (rte_lcore_id() != LCORE_ID_ANY && gettid() != getpid()) hog();
  return clock_nanosleep(CLOCK_REALTIME, 0, length, left) == 0 ? 0 : -1;
}
"""


class Baseline:
    """What an appliance holds at rest."""

    def __init__(self, appliance):
        self._appliance = appliance
        self._buffers = appliance.stats()["tables"]["buffers"]["used"]
        self._kib = appliance.process.resident_kib()

    def check(self):
        self._appliance.wait_for_stats(
            lambda stats: stats["tables"]["buffers"]["used"] <= self._buffers + KEPT_BUFFERS,
            "the buffers coming back")
        assert self._appliance.process.resident_kib() < self._kib + 4096


def flood(lab, appliance, frames):
    """Sends them in steps, each once the last is accounted for."""
    def arrived(stats):
        return stats["ports"]["outside"]["rx_packets"] + stats["ports"]["outside"]["rx_missed"]

    before = arrived(appliance.stats())
    with Tap(lab.client_side) as client:
        for sent in range(STEP, frames + 1, STEP):
            for _ in range(STEP):
                client.send(ethernet(EXPERIMENTAL, bytes(1400)))
            appliance.wait_for_stats(lambda stats: arrived(stats) >= before + sent, "the frames")


def pool_size(appliance):
    return appliance.stats()["tables"]["buffers"]["capacity"]


def expect_business_as_usual(lab):
    assert lab.client.request().status == 200
    assert lab.client.request("/limited").status == 429


def test_a_full_transmit_ring_drops_and_counts_until_it_drains(lab, driver):
    # A second appliance is the far end of the inside port. Frozen, it lets the ring fill.
    ring = f"net_memif0,socket={lab.folder}/memif,role="
    appliance = lab.start({**RULES, "ports": {"inside": {"vdev": ring + "server"}}}, driver=driver)
    far_end = lab.start({"rules": [], "ports": {"outside": {"vdev": ring + "client"}}},
                        driver="af_packet")
    assert lab.client.request("/limited").status == 200
    baseline = Baseline(appliance)

    far_end.process.signal(signal.SIGSTOP)
    frames = 2 * pool_size(appliance)
    flood(lab, appliance, frames)
    stats = appliance.stats()
    far_end.process.signal(signal.SIGCONT)
    assert stats["drops"]["tx_full"] >= stats["ports"]["inside"]["tx_dropped"] > frames - 2000

    expect_business_as_usual(lab)
    baseline.check()


def test_frames_for_a_port_without_a_link_are_counted(lab, driver):
    # Just after the start, a port's lack of a link is not yet passed on to the other.
    lab.backend_side.ip("link set eth0 down")
    appliance = lab.start(RULES, driver=driver)
    baseline = Baseline(appliance)
    flood(lab, appliance, 10 * STEP)
    appliance.wait_for_stats(lambda stats: stats["ports"]["inside"]["tx_dropped"] >= 10 * STEP,
                             "the drops being counted")

    lab.backend_side.ip("link set eth0 up")
    assert lab.client.request("/limited").status == 200
    expect_business_as_usual(lab)
    baseline.check()


@pytest.fixture(scope="module")
def buffer_hog(tmp_path_factory):
    library = tmp_path_factory.mktemp("hog") / "buffer_hog.so"
    run("cc", "-shared", "-fPIC", "-o", library, "-xc", "-",
        *run("pkgconf", "--cflags", "--libs", "libdpdk").stdout.split(), input=BUFFER_HOG)
    return library


def test_an_empty_pool_is_counted_and_lets_no_refused_request_through(lab, driver, buffer_hog):
    switch = lab.folder / "hog"
    appliance = lab.start(RULES, driver=driver,
                          env={"LD_PRELOAD": str(buffer_hog), "HOG_FILE": str(switch)})
    assert lab.client.request("/limited").status == 200
    limited = lab.client.http()
    baseline = Baseline(appliance)

    switch.touch()
    appliance.wait_for_stats(
        lambda stats: stats["tables"]["buffers"]["used"] == stats["tables"]["buffers"]["capacity"],
        "an empty pool")
    limited.request("GET", "/limited")
    appliance.wait_for_stats(lambda stats: stats["events"]["buffer_shortage"], "a shortage")
    if driver == "af_packet":
        # It receives into buffers of its own, so only the reply lacks one.
        appliance.wait_for_stats(lambda stats: stats["drops"]["no_buffer"], "the lost reply")
    else:
        with Tap(lab.client_side) as client:
            for _ in range(10 * STEP):
                client.send(ethernet(EXPERIMENTAL, bytes(1400)))
        assert appliance.stats()["ports"]["outside"]["rx_missed"] > 7 * STEP

    switch.unlink()
    assert limited.getresponse().status == 429
    limited.close()
    expect_business_as_usual(lab)
    assert [request["path"] for request in lab.nginx.requests()] == ["/limited", "/"]
    baseline.check()
