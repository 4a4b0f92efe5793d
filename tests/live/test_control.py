"""The process and its control socket: signals, systemd, permissions and rude clients."""

import contextlib
import json
import os
import re
import signal
import socket
import stat

import pytest

from lab import binary, run
from lab.lab import short_folder

TWO_AN_HOUR = {"rules": [{"name": "r", "limit": "2/h"}]}
NOBODY = 65534


def connect(path):
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    connection.settimeout(20)
    return connection


def call(connection, command, **fields):
    request = json.dumps({"version": 1, "command": command, **fields})
    with connection:
        connection.sendall(request.encode() + b"\n")
        return json.loads(connection.makefile().readline())["result"]


@contextlib.contextmanager
def as_nobody(group):
    groups = os.getgroups()
    os.setgroups([])
    os.setegid(group)
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(groups)


def commands_of(*program):
    """Yields the words of every command below this one, with its help."""
    text = run(*program, "--help").stdout
    yield program, text
    for name in re.findall(r"^  (\w+)", text.partition("Subcommands:")[2].split("\n\n")[0], re.M):
        yield from commands_of(*program, name)


@pytest.mark.parametrize("name", ["headgate", "headgatectl"])
def test_every_command_has_help_with_an_example(name):
    commands = list(commands_of(binary(name)))
    assert len(commands) > 4
    for words, text in commands:
        assert " ".join([name, *words[1:]]) in text.partition("Example")[2], words
    assert re.fullmatch(rf"{name} \d+\.\d+\.\d+\n", run(binary(name), "--version").stdout)
    for wrong in ([], ["nonsense"]):
        result = run(binary(name), *wrong, check=False)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_headgatectl_does_not_link_dpdk():
    assert "librte" not in run("ldd", binary("headgatectl")).stdout


def test_check_reports_ports_warns_and_finds_a_bad_regex(tmp_path):
    def check(rule):
        (tmp_path / "edge.yaml").write_text(f"rules:\n  - {{name: r, limit: 1/s, {rule}}}\n")
        return run(binary("headgate"), "check", "-c", tmp_path / "edge.yaml", check=False)

    good, idle, bad = (check(f"match: {{{match}}}")
                       for match in ("path: /a", "port: 81", "path_regex: '('"))
    assert (good.returncode, good.stderr) == (0, "") and "80" in good.stdout
    assert idle.returncode == 0 and "never" in idle.stderr
    assert (bad.returncode, bad.stdout) == (2, "") and "edge.yaml:2" in bad.stderr


def test_only_owner_and_group_open_the_socket_and_the_caller_is_logged(lab, cleanup):
    folder = cleanup.enter_context(short_folder())
    folder.chmod(0o755)
    path = folder / "made" / "control.sock"
    appliance = lab.start({**TWO_AN_HOUR, "control_socket": str(path)})
    assert stat.S_IMODE(path.stat().st_mode) == 0o660

    path.parent.chmod(0o755)
    with as_nobody(group=NOBODY), pytest.raises(PermissionError):
        connect(path)
    with as_nobody(group=path.stat().st_gid):
        call(connect(path), "ban", address="192.0.2.7")
    assert f"uid {NOBODY}: ban 192.0.2.7" in appliance.log()


def test_second_start_leaves_the_first_alone_and_a_crash_leaves_nothing_in_the_way(lab):
    appliance = lab.start(TWO_AN_HOUR)
    second = appliance.command("run", check=False)
    assert second.returncode == 1 and "another instance" in second.stderr
    assert lab.client.statuses(3) == [200, 200, 429]

    appliance.kill()
    assert appliance.socket_path.exists()
    assert appliance.ctl("stats", check=False).returncode == 1
    appliance.start()
    assert appliance.stats()["requests"]["seen"] == 0


def test_stuck_and_garbage_clients_harm_nothing(lab, cleanup):
    appliance = lab.start(TWO_AN_HOUR)
    for rubbish in [b"", b'{"version":1,', b"\xff\x00\n", b"[" * 100_000, b"{}\n" * 1000] * 40:
        connection = cleanup.enter_context(connect(appliance.socket_path))
        with contextlib.suppress(ConnectionError):
            connection.sendall(rubbish)
    assert lab.client.statuses(3) == [200, 200, 429]
    assert appliance.stats()["requests"] == {"seen": 3, "allowed": 2, "delayed": 0, "refused": 1}


def test_bans_of_several_pages_are_listed_whole(lab):
    appliance = lab.start(TWO_AN_HOUR, driver="af_packet")
    assert appliance.ask("bans")["bans"] == []
    addresses = [f"198.18.{n // 256}.{n % 256}" for n in range(5100)]
    for address in addresses:
        call(connect(appliance.socket_path), "ban", address=address)
    assert [ban["address"] for ban in appliance.ask("bans")["bans"]] == addresses
    assert len(appliance.ctl("bans").stdout.splitlines()) == 1 + len(addresses)


def test_systemd_hears_of_start_watchdog_reload_and_stop(lab, cleanup):
    systemd = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(lab.folder / "notify"))
    systemd.settimeout(20)
    appliance = lab.start(
        TWO_AN_HOUR, env={"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "400000"})

    def next_state():
        return next(state for state in iter(lambda: systemd.recv(999), b"")
                    if state != b"WATCHDOG=1")

    assert [systemd.recv(999) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    appliance.process.signal(signal.SIGHUP)
    assert next_state().startswith(b"RELOADING=1\nMONOTONIC_USEC=")
    assert next_state() == b"READY=1"
    appliance.process.signal(signal.SIGINT)
    assert next_state() == b"STOPPING=1"
    assert appliance.process.wait() == 0
    appliance.kill()
    assert not appliance.socket_path.exists()


def test_the_watchdog_is_fed_through_a_slow_reload(lab, cleanup):
    systemd = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(lab.folder / "notify"))
    systemd.settimeout(5)
    appliance = lab.start(
        TWO_AN_HOUR, env={"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "400000"})
    text = appliance.config_path.read_text()
    appliance.config_path.unlink()
    os.mkfifo(appliance.config_path)  # The reload lasts until the test has written the file.

    appliance.process.signal(signal.SIGHUP)
    while not systemd.recv(999).startswith(b"RELOADING=1"):
        pass
    with open(appliance.config_path, "w") as file:
        assert [systemd.recv(999) for _ in range(3)] == [b"WATCHDOG=1"] * 3
        file.write(text)
    appliance.wait_for_stats(lambda stats: stats["reloads"]["succeeded"] == 1, "the reload")
