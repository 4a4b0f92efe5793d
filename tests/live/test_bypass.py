"""What the kernel does with frames that no worker takes, and what Headgate leaves attached."""

import ctypes
import os
import pathlib
import signal
import time

import pytest

from lab import BACKEND, BACKEND6, CLIENTS, CLIENTS6, run, wait_until

ONE_AN_HOUR = {"rules": [{"name": "r", "limit": "1/h"}]}
NO_LIMIT = {"rules": [{"name": "r", "limit": "1000000/s"}]}


def hooks(lab):
    """What ip and tc show of the appliance's interfaces, less what Headgate leaves as it is."""
    side = lab.appliance_side
    links = side.run("ip", "link", "show").stdout
    return [links.count("xdp"), links.count("PROMISC")] + [
        side.run("tc", *question.format(port).split()).stdout
        for port in ("outside", "inside")
        for question in ("qdisc show dev {}", "filter show dev {} ingress")]


def crosses(lab, **options):
    try:
        return lab.client.request(timeout=0.5, **options).status == 200
    except OSError:
        return False


def get(connection):
    connection.request("GET", "/")
    with connection.getresponse() as response:
        response.read()
        return response.status


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_connection_outlives_the_process_and_is_limited_by_the_next(lab, end):
    appliance = lab.start(ONE_AN_HOUR)
    connection = lab.client.http()
    assert get(connection) == 200
    getattr(appliance, end)()
    assert [get(connection) for _ in range(3)] == [200] * 3
    appliance.start()
    assert [get(connection) for _ in range(2)] == [200, 429]
    connection.close()


def start_wrk(lab):
    return lab.spawn(lab.client_side, "wrk", "-t1", "-c16", "-d100s", "--timeout", "30s",
                     f"http://{BACKEND}/")


def assert_wrk_kept_its_connections(lab, wrk):
    wrk.signal(signal.SIGINT)
    assert wrk.wait() == 0
    assert "requests in" in wrk.log()
    assert "Socket errors" not in wrk.log() and "Non-2xx" not in wrk.log(), wrk.log()
    assert lab.nginx.connections() == 16


def test_kills_and_restarts_under_load_break_no_connection(new_lab):
    lab = new_lab(queues=2)
    appliance = lab.start(NO_LIMIT)
    wrk = start_wrk(lab)
    for _ in range(2):
        appliance.wait_for_stats(lambda stats: stats["requests"]["seen"] > 1000, "load")
        appliance.kill()
        appliance.start()
    appliance.wait_for_stats(lambda stats: stats["tables"]["connections"]["used"] == 16,
                             "every connection to go on")
    assert_wrk_kept_its_connections(lab, wrk)


def test_wrks_connections_outlive_a_kill_and_are_limited_by_the_next_process(lab):
    appliance = lab.start(NO_LIMIT)
    wrk = start_wrk(lab)

    def backend_ports():
        return {line.split()[-1] for line in lab.backend_side.open_connections()}

    appliance.wait_for_stats(lambda stats: stats["requests"]["seen"] > 1000, "load")
    ports = wait_until(lambda: len(now := backend_ports()) == 16 and now, "all connections")
    appliance.kill()
    served = len(lab.nginx.requests())
    wait_until(lambda: len(lab.nginx.requests()) > served + 100, "load through the bypass")
    assert backend_ports() == ports

    # A dropped connection stays silent, so wrk makes no new one that could be counted instead.
    appliance.configure({"rules": [{"name": "r", "limit": "100/day", "action": "drop"}]})
    appliance.start()
    appliance.wait_for_stats(lambda stats: stats["requests"]["refused"] == 16, "16 refusals")
    assert appliance.stats()["requests"]["allowed"] == 100
    wait_until(lambda: not backend_ports(), "the backend's ends to be reset")
    assert_wrk_kept_its_connections(lab, wrk)


def test_a_frozen_process_gives_way_to_the_bypass_and_may_go_on(lab):
    appliance = lab.start(ONE_AN_HOUR)
    assert lab.client.statuses(2) == [200, 429]
    appliance.process.signal(signal.SIGSTOP)
    wait_until(lambda: crosses(lab), "the bypass")
    appliance.process.signal(signal.SIGCONT)
    wait_until(lambda: lab.client.request().status == 429, "the limit")


def test_a_request_that_waited_through_a_freeze_and_took_the_bypass_is_not_refused(lab):
    appliance = lab.start(ONE_AN_HOUR)
    with lab.client.converse() as client:
        assert client.get().status == 200
        appliance.process.signal(signal.SIGSTOP)
        assert client.get().status == 200  # Its first copies are still in Headgate's queue.
        appliance.process.signal(signal.SIGCONT)
        appliance.wait_for_stats(lambda stats: stats["ports"]["outside"]["rx_missed"] > 0, "drops")
        assert appliance.stats()["requests"]["seen"] == 1


def test_a_stalled_worker_ends_the_process(lab):
    appliance = lab.start(ONE_AN_HOUR)
    tasks = pathlib.Path(f"/proc/{appliance.process.pid}/task").iterdir()
    worker, = (int(task.name) for task in tasks if (task / "comm").read_text() == "worker-0\n")
    # Only a debugger's stop holds one thread and leaves the others running.
    seize, interrupt, any_thread = 0x4206, 0x4207, 0x40000000
    for request in (seize, interrupt):
        assert ctypes.CDLL(None).ptrace(request, worker, None, None) == 0
    while os.WIFSTOPPED(os.waitpid(worker, any_thread)[1]):
        pass
    assert appliance.process.wait() == 1
    appliance.kill()
    assert "stalled" in appliance.log()
    assert lab.client.statuses(3) == [200] * 3


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_block_fails_closed_even_after_a_run_with_the_bypass(lab, end):
    lab.start(NO_LIMIT).stop()
    appliance = lab.start({**NO_LIMIT, "ports": {"on_exit": "block"}})
    assert lab.client.request().status == 200
    getattr(appliance, end)()
    assert not crosses(lab)


def test_an_old_bypass_does_not_carry_frames_around_af_packet(lab):
    lab.start(NO_LIMIT).kill()
    lab.start(ONE_AN_HOUR, driver="af_packet")
    assert lab.client.statuses(2) == [200, 429]
    assert len(lab.nginx.requests()) == 1


def test_detach_removes_everything_but_not_from_under_a_process(lab):
    before = hooks(lab)
    appliance = lab.start(NO_LIMIT)
    refused = appliance.command("detach", check=False)
    assert refused.returncode == 1 and str(appliance.process.pid) in refused.stderr
    appliance.kill()
    appliance.start()
    appliance.kill()
    assert hooks(lab) != before
    for _ in range(2):
        appliance.command("detach")
        assert hooks(lab) == before
    assert not crosses(lab)


def test_a_second_start_leaves_the_first_alone(lab):
    lab.start(ONE_AN_HOUR)
    second = lab.appliance(NO_LIMIT).command("run", check=False)
    assert second.returncode == 1 and "in use by another Headgate" in second.stderr
    assert lab.client.statuses(2) == [200, 429]


@pytest.mark.parametrize("attach", [
    "ip link set inside xdp obj {} sec xdp",
    "ip link set inside xdpgeneric obj {} sec xdp",
    "tc filter add dev inside ingress prio 1 u32 match u32 0 0",
])
def test_a_foreign_hook_in_the_way_is_named_and_kept(lab, attach):
    program = lab.folder / "foreign.o"
    run("clang-19", "-target", "bpf", "-O2", "-xc", "-c", "-", "-o", program,
        input='__attribute__((section("xdp"))) int foreign(void* frame) { return 2; }')
    lab.appliance_side.run("tc", "qdisc", "add", "dev", "inside", "clsact")
    lab.appliance_side.run(*attach.format(program).split())
    before = hooks(lab)
    appliance = lab.appliance(NO_LIMIT)
    result = appliance.command("run", check=False)
    assert result.returncode == 1
    assert "in the way on inside" in result.stderr and result.stderr.count("\n") == 1
    appliance.command("detach")
    assert hooks(lab) == before


def test_a_foreign_filter_that_is_not_in_the_way_stays(lab):
    lab.appliance_side.run(*"tc qdisc add dev outside clsact".split())
    lab.appliance_side.run(*"tc filter add dev outside ingress prio 9 u32 match u32 0 0".split())
    before = hooks(lab)
    appliance = lab.start(NO_LIMIT)
    assert "another program's TC filter" in appliance.log()
    appliance.stop()
    assert lab.client.request().status == 200
    appliance.command("detach")
    assert hooks(lab) == before


def test_deny_is_dropped_in_xdp_follows_a_reload_and_outlives_the_process(lab):
    appliance = lab.start({**NO_LIMIT, "deny": [CLIENTS[1]], "exempt": [CLIENTS[1]]})
    assert not crosses(lab, source=CLIENTS[1])
    stats = appliance.stats()
    assert stats["drops"]["denied"] == stats["xdp_drops"]["denied"] > 0
    appliance.reload({**NO_LIMIT, "deny": [CLIENTS[2]]})
    assert lab.client.request(source=CLIENTS[1]).status == 200
    appliance.kill()
    assert lab.client.request(source=CLIENTS[1]).status == 200
    assert not crosses(lab, source=CLIENTS[2])


def test_bans_are_dropped_in_xdp_and_spare_the_exempt(lab):
    appliance = lab.start({**NO_LIMIT, "exempt": [CLIENTS[1]], "trusted_proxies": [CLIENTS[2]]})
    assert lab.client.request(host=BACKEND6, source=CLIENTS6[1]).status == 200
    appliance.ctl("ban", "10.80.0.8/29")
    appliance.ctl("ban", CLIENTS6[1])
    assert not crosses(lab, source=CLIENTS[0])
    assert not crosses(lab, host=BACKEND6, source=CLIENTS6[1])
    for spared in CLIENTS[1:3]:
        assert lab.client.request(source=spared).status == 200
    stats = appliance.stats()
    assert stats["drops"]["banned"] == stats["xdp_drops"]["banned"] >= 2
    appliance.ctl("unban", "10.80.0.8/29")
    assert lab.client.request(source=CLIENTS[0]).status == 200


def test_a_ban_ends_on_time_without_the_process(lab):
    appliance = lab.start(NO_LIMIT)
    began = time.monotonic()
    appliance.ctl("ban", CLIENTS[0], "--for", "2s")
    appliance.kill()
    wait_until(lambda: crosses(lab), "the ban ending")
    assert time.monotonic() - began >= 2
