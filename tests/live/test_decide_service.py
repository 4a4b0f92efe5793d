"""`headgate run` without a bridge, as a service on an ordinary host."""

import grp
import os
import pathlib
import shutil
import stat

import yaml

from lab import Process, binary, run, wait_until
from lab.lab import short_folder
from lab.terminators import RECIPES, unix_connection

NOBODY = 65534
CALL = b"GET /check HTTP/1.1\r\nX-Forwarded-For: 192.0.2.7\r\n\r\n"


def test_the_packages_file_starts_for_an_ordinary_user(cleanup):
    folder = cleanup.enter_context(short_folder())
    program = shutil.copy(binary("headgate"), folder)  # The checkout may be private.
    file = shutil.copy(RECIPES / "default.yaml", folder)
    # In a mount namespace, the folders that systemd would make are the test's own.
    script = f"""
      set -e
      mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /var/lib
      mkdir /run/headgate; mount --bind {folder} /run/headgate
      install -d -o {NOBODY} /var/lib/headgate
      exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups {program} run -c {file}"""
    os.chown(folder, NOBODY, NOBODY)
    process = Process(["unshare", "--mount", "--net", "sh", "-c", script], folder / "log")
    cleanup.callback(process.kill)
    process.wait_until(lambda: "ready" in process.log(), "ready")
    assert "warning" not in process.log()
    assert stat.S_IMODE((folder / "http.sock").stat().st_mode) == 0o660
    tasks = pathlib.Path(f"/proc/{process.pid}/task")
    threads = [path.read_text() for path in tasks.glob("*/comm")]
    assert "decide\n" in threads and not [name for name in threads if "eal" in name]

    with unix_connection(folder / "http.sock") as connection:
        connection.sendall(CALL)
        assert connection.recv(4096).startswith(b"HTTP/1.1 200 OK\r\n")
    text = run(binary("headgatectl"), "-s", folder / "control.sock", "stats").stdout
    assert ["http", "1", "0", "0"] in [line.split()[:4] for line in text.splitlines()]
    assert process.stop() == 0
    assert not list(folder.glob("*.sock"))


def test_tcp_a_group_and_a_caller_that_stalls(new_lab):
    lab = new_lab(nginx=None)
    path = lab.folder / "http.sock"
    file = lab.folder / "headgate.yaml"
    file.write_text(yaml.safe_dump({
        "decide": {"http": ["127.0.0.1:9400", f"unix:{path}"], "group": "nogroup"},
        "control_socket": str(lab.folder / "control.sock"), "metrics": "127.0.0.1:9464",
        "tables": {"keys": 4096}, "rules": [{"name": "r", "limit": "1/h"}]}))
    process = lab.spawn(lab.backend_side, binary("headgate"), "run", "-c", file)
    process.wait_until(lambda: "ready" in process.log(), "ready")
    assert grp.getgrgid(path.stat().st_gid).gr_name == "nogroup"

    def fetch(url, *options):
        return lab.backend_side.run("curl", "-qsi", "--noproxy", "*", *options, url).stdout

    with unix_connection(path) as stalled:
        stalled.sendall(CALL[:20])
        envoy = ["-H", "X-Forwarded-For: 192.0.2.7", "-d", "body"]
        assert [fetch("127.0.0.1:9400/envoy/a", *envoy).split()[1] for _ in range(2)] == [
            "200", "429"]
        assert stalled.recv(1) == b""
    wait_until(lambda: "headgate_decide_connections 0" in fetch("127.0.0.1:9464/metrics"), "closes")
    metrics = fetch("127.0.0.1:9464/metrics")
    assert 'headgate_decide_events_total{event="too_slow"} 1' in metrics
    assert 'headgate_requests_by_way_total{way="http",verdict="refused"} 1' in metrics
    second = lab.backend_side.run(binary("headgate"), "run", "-c", file, check=False)
    assert second.returncode == 1 and "another instance" in second.stderr


def test_check_says_which_rules_terminators_cannot_serve(tmp_path):
    def check(ways):
        file = tmp_path / "headgate.yaml"
        file.write_text(ways + """
rules:
  - {name: https, match: {port: 443}, limit: 1/s}
  - {name: busy, count: in_flight, limit: 1}
  - {name: syn, count: connections, limit: 1/s}""")
        result = run(binary("headgate"), "check", "-c", file)
        return {line.split('"')[1]: line for line in result.stderr.splitlines()}

    warned = check("decide: {http: unix:/a}")
    assert sorted(warned) == ["busy", "syn"]
    assert "decide.http never sees" in warned["busy"] and "can never fire" in warned["syn"]
    assert sorted(check("decide: {module: unix:/a}")) == ["syn"]
    assert sorted(check("ports: {guard: eth0}")) == ["busy", "https", "syn"]
    bridge = "ports: {outside: {interface: a}, inside: {interface: b}}"
    assert check(bridge + "\ndecide: {spoe: unix:/a}") == {}
