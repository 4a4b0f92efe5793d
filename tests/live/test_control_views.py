"""Seeing what an appliance does: stats, top, the decision log and probe."""

import hashlib
import json
import re
import shlex
import signal

from lab import BACKEND, CLIENTS, binary, run, wait_until

TWO_AN_HOUR = {"rules": [{"name": "r", "limit": "2/h"}]}


def probe(lab, *arguments, **options):
    result = lab.client_side.run(
        binary("headgatectl"), "probe", f"http://{BACKEND}/", "--json", *arguments, env={},
        **options)
    return json.loads(result.stdout)


def test_stats_agree_with_the_traffic_and_can_be_watched(lab):
    appliance = lab.start(TWO_AN_HOUR)
    lab.client.statuses(5)
    stats = json.loads(appliance.ctl("--json", "stats").stdout)
    assert stats["requests"] == {"seen": 5, "allowed": 2, "delayed": 0, "refused": 3}
    assert stats["ports"]["outside"]["rx_packets"] >= 15
    assert stats["tables"]["keys"]["capacity"] >= 65536
    assert re.search(r"^r +requests +5 +0 +3 ", appliance.ctl("stats").stdout, re.M)

    watch = lab.spawn(lab.appliance_side, binary("headgatectl"), "stats", "--watch", "--json",
                      "-s", appliance.socket_path)
    watch.wait_until(lambda: watch.log().count("\n") >= 2, "a second sample")
    assert watch.stop() == 0
    assert {json.loads(line)["requests"]["seen"] for line in watch.log().splitlines()} == {5}


def test_top_shows_the_most_refused_client_in_a_terminal(lab, cleanup):
    appliance = lab.start(TWO_AN_HOUR)
    lab.client.statuses(5, source=CLIENTS[1])

    def tmux(*words, **options):
        return run("tmux", "-f", "/dev/null", "-S", lab.folder / "tmux", *words, **options).stdout

    command = shlex.join([str(binary("headgatectl")), "-s", str(appliance.socket_path), "top"])
    tmux("new-session", "-d", "-x", "80", "-y", "24", f"{command}; echo status $?; sleep 60")
    cleanup.callback(tmux, "kill-server", check=False)
    wait_until(lambda: re.search(rf"({CLIENTS[1]} +5 +3\s+){{2}}", tmux("capture-pane", "-p")),
               "the client in both lists")
    tmux("send-keys", "q")
    wait_until(lambda: "status 0" in tmux("capture-pane", "-p"), "top to end")
    assert appliance.ask("top")["most_refused"] == [
        {"client": CLIENTS[1], "requests": 5, "refused": 3}]


def test_decision_log_holds_refusals_without_secrets_and_can_be_rotated(lab):
    log = lab.folder / "logs" / "decisions.jsonl"
    appliance = lab.start({"decision_log": str(log),
                           "rules": [{"name": "api", "key": "query:key", "limit": "1/h"}]})

    def refuse(path):
        assert lab.client.request(path + "?key=secret-key").status == 429
        text = wait_until(lambda: log.exists() and log.read_text(), "a record")
        assert "secret-key" not in text
        return json.loads(text)

    lab.client.request("/?key=secret-key")
    record = refuse("/one")
    digest = hashlib.sha256(b"secret-key").hexdigest()
    assert record.pop("time") > 1e9 and 3500 < record.pop("retry_after") <= 3600
    assert record == {"client": CLIENTS[0], "method": "GET", "host": BACKEND, "target": "/one",
                      "verdict": "refuse", "rule": "api", "key": f"sha256:{digest[:12]}"}
    log.rename(log.with_suffix(".1"))
    assert refuse("/two")["target"] == "/two"

    # Even a SIGHUP whose reload fails opens the file anew.
    log.rename(log.with_suffix(".2"))
    appliance.config_path.write_text("[")
    appliance.process.signal(signal.SIGHUP)
    wait_until(log.exists, "a new file")
    assert refuse("/three")["target"] == "/three"


def test_probe_meets_the_limit_and_passes_after_retry_after(lab):
    lab.start({"rules": [{"name": "r", "limit": "3/2s", "algorithm": "sliding_log"}]})
    found = probe(lab)
    assert [attempt["status"] for attempt in found["attempts"]] == [200, 200, 200, 429, 200]
    assert (found["limit"], found["admitted_before_limit"], found["end"]) == (3, 3, "recovered")
    refused, retried = found["attempts"][-2:]
    assert retried["at_seconds"] - refused["at_seconds"] >= found["retry_after"] >= 1


def test_probe_backs_off_from_resets_and_gives_up(lab):
    lab.start({"rules": [{"name": "r", "limit": "1/h", "action": "reset"}]})
    found = probe(lab, "--retries", "2")
    assert (found["admitted"], found["unanswered"], found["end"]) == (1, 3, "retries")
    first, second = (attempt["wait_seconds"] for attempt in found["attempts"][1:3])
    assert 0 <= first <= 0.5 and 0 <= second <= 1
