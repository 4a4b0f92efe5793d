"""`headgate replay` as a program, on what a real nginx and a real tcpdump wrote."""

import gzip
import json

import pytest

from lab import CLIENTS, binary, run

TWO_OF_FOUR = ["allow", "allow", "refuse", "refuse"]


def replay(lab, *arguments, **options):
    config = lab.folder / "replay.yaml"
    config.write_text("rules: [{name: r, limit: 2/h}]")
    return run(binary("headgate"), "replay", "-c", config, *arguments, **options)


def verdicts(output):
    return [json.loads(line)["verdict"] for line in output.splitlines()]


def test_nginxs_combined_log_is_replayed_from_a_pipe(new_lab, tmp_path):
    log = tmp_path / "access.log"
    lab = new_lab(nginx={"server": f"access_log {log} combined;"})
    lab.bridge()
    lab.client.statuses(4, '/a"b', headers={"User-Agent": 'say "hi" \\'})
    lab.nginx.wait_until_ready()

    result = replay(lab, "-", "--decisions", "-", input=log.read_text())
    assert verdicts(result.stdout) == TWO_OF_FOUR
    assert json.loads(result.stdout.splitlines()[0])["target"] == '/a"b'
    assert CLIENTS[0] in result.stderr
    assert json.loads(replay(lab, log, "--json").stdout)["requests"]["refused"] == 2


def test_rotated_logs_end_with_suggested_limits(new_lab, tmp_path):
    log = tmp_path / "access.log"
    lab = new_lab(nginx={"server": f"access_log {log} combined;"})
    lab.bridge()
    lab.client.statuses(3)
    lab.nginx.wait_until_ready()
    older = tmp_path / "access.log.1.gz"
    older.write_bytes(gzip.compress(log.read_bytes()))

    report = json.loads(replay(lab, log, older, "--host", "a.test", "--suggest", "--json").stdout)
    assert [file["log_format"] for file in report["input"]["files"]] == ["combined"] * 2
    assert report["rules"]["r"]["suggest"]["day"]["limits"]["0%"] == "6/day"


@pytest.mark.parametrize("options", [
    ["-i", "outside"], ["-i", "any", "-y", "LINUX_SLL"], ["-i", "any", "-y", "LINUX_SLL2"]])
def test_tcpdumps_captures_of_a_bridge_are_replayed(lab, options):
    lab.bridge()
    capture = lab.folder / "capture.pcap"
    tcpdump = lab.spawn(lab.appliance_side, "tcpdump", *options, "--immediate-mode", "-U",
                        "-s", "2000", "-Z", "root", "-w", capture)
    tcpdump.wait_until(lambda: "listening on" in tcpdump.log(), "tcpdump listening")
    lab.client.statuses(3)
    lab.client.request("/the-last")
    tcpdump.wait_until(lambda: b"/the-last" in capture.read_bytes(), "the last request's capture")
    tcpdump.stop()

    assert verdicts(replay(lab, capture, "--decisions", "-").stdout) == TWO_OF_FOUR
