"""What an operator reads of a fleet's counts, and plans that lapse, on hosts without ports."""

import json

import pytest
import yaml

from lab import Process, binary, run, wait_until
from lab.lab import short_folder
from lab.terminators import unix_connection

PLANS = {"limits": {"free": "2/h", "paid": ["90/day", "100/month"]}, "default": "free",
         "cache": "200ms"}
BY_KEY = {"name": "api", "key": "header:X-Key"}


class Host:
    def __init__(self, cleanup, redis, config):
        self.folder = cleanup.enter_context(short_folder())
        file = self.folder / "headgate.yaml"
        file.write_text(yaml.safe_dump({
            "decide": {"http": f"unix:{self.folder}/http.sock"}, "tables": {"keys": 4096},
            "control_socket": f"{self.folder}/control.sock",
            "redis": {"url": redis.url, "timeout": "10s"}, **config}))
        process = Process([binary("headgate"), "run", "-c", file], self.folder / "log")
        cleanup.callback(process.kill)
        process.wait_until(lambda: "ready" in process.log(), "ready")

    def admitted(self, count, key, more=""):
        passed = 0
        for _ in range(count):
            with unix_connection(self.folder / "http.sock") as connection:
                connection.sendall(f"GET /check HTTP/1.1\r\nX-Forwarded-For: 192.0.2.7\r\n"
                                   f"X-Key: {key}\r\n{more}\r\n".encode())
                passed += connection.recv(4096).startswith(b"HTTP/1.1 200 ")
        return passed

    def ctl(self, *words, **options):
        return run(binary("headgatectl"), "-s", self.folder / "control.sock", *words, **options)

    def ask(self, *words):
        return json.loads(self.ctl("--json", *words).stdout)


def used_in_months(key):
    """This month's and the last's together, so that midnight does not matter."""
    month, = [limit for limit in key["limits"] if limit["monthly"]]
    return month["used"] + month["used_before"]


@pytest.mark.parametrize("scope", ["global", "exact"])
def test_show_and_explain_give_the_fleets_figures_on_every_host(cleanup, redis, scope):
    config = {"rules": [BY_KEY | {"limit": "100/day", "scope": scope}]}
    hosts = [Host(cleanup, redis, config) for _ in range(3)]
    assert hosts[0].admitted(10, "k") + hosts[1].admitted(20, "k") == 30
    wait_until(lambda: [host.ask("show", "api", "k")["remaining"] for host in hosts] == [70] * 3,
               "70 on each host")
    rule, = hosts[2].ask("explain", "http://a/", "-H", "X-Key: k")["rules"]
    assert (rule["remaining"], rule["counted_by"]) == (70, "fleet")

    redis.stop()
    alone = hosts[2].ask("show", "api", "k")
    assert (alone["remaining"], alone["counted_by"]) == (100, "host")
    assert "not the fleet's" in alone["notes"][0]
    assert hosts[2].ctl("usage", "api", "k", check=False).returncode == 1


def test_a_plan_lapses_and_its_month_is_still_billed(cleanup, redis):
    config = {"plans": PLANS, "rules": [BY_KEY | {"limit": "plan", "scope": "exact"}]}
    busy, idle = [Host(cleanup, redis, config) for _ in range(2)]
    idle.ctl("plan", "set", "k", "free")
    assert "In 1 h it goes back to free." in idle.ctl("plan", "set", "k", "paid", "--for",
                                                      "1h").stdout
    assert busy.admitted(7, "k") == 7
    assert "93 left of 100 per month" in idle.ctl("show", "api", "k").stdout
    idle.ctl("plan", "set", "k", "paid", "--for", "100ms")
    wait_until(lambda: idle.ask("usage", "api", "k")["keys"][0]["plan"] == "free", "the lapse")
    # So slowly that the paid plan could not run out first.
    wait_until(lambda: busy.admitted(3, "k") < 3, "the free plan", pause=0.5)

    keys = idle.folder / "keys.txt"
    others = "".join(f"other-{number}\r\n" for number in range(1200))
    keys.write_bytes(b"\xef\xbb\xbf" + f"{others}\r\n  k\t".encode())
    report = idle.ask("usage", "api", "--keys", keys)["keys"]
    assert [key["number"] for key in report] == [*range(1, 1201), 1202]
    assert report[-1]["plan"] == "free" and used_in_months(report[-1]) >= 7
    assert [limit["used"] for limit in report[0]["limits"]] == [0]
    assert "(per month)" in idle.ctl("usage", "api", "other-1", "k").stdout


def test_usage_counts_a_key_whose_plan_comes_with_its_requests(cleanup, redis):
    config = {"plans": PLANS | {"from": "header:X-Plan"}, "rules": [BY_KEY | {"limit": "plan"}]}
    busy, idle = [Host(cleanup, redis, config) for _ in range(2)]
    assert busy.admitted(7, "k", "X-Plan: paid\r\n") == 7
    assert busy.ask("show", "api", "k")["plan"] == "paid"
    wait_until(lambda: used_in_months(idle.ask("usage", "api", "k")["keys"][0]) == 7, "the use")
    assert idle.ask("usage", "api", "k")["keys"][0]["plan"] is None


@pytest.mark.parametrize("scope", ["global", "exact"])
def test_a_smaller_plan_on_another_host_does_not_refill_a_larger_one(cleanup, redis, scope):
    algorithms = ["token_bucket", "sliding_window"]
    config = {"plans": {"from": "header:X-Plan", "limits": {"free": "3/31d", "paid": "20/31d"}},
              "rules": [{"name": name, "algorithm": name, "match": {"header": {"X-Key": name}},
                         "key": "header:X-Key", "limit": "plan", "scope": scope}
                        for name in algorithms]}
    first, second = [Host(cleanup, redis, config) for _ in range(2)]
    for name in algorithms:
        def used():
            return first.ask("usage", name, name)["keys"][0]["limits"][0]["used"]

        wait_until(lambda: first.admitted(20, name, "X-Plan: paid\r\n") == 0 and used() == 20,
                   "a spent key")
        wait_until(lambda: second.ask("usage", name, name)["keys"][0]["limits"][0]["used"] == 20,
                   "its report")
        unaware = second.admitted(1, name, "X-Plan: free\r\n")
        wait_until(lambda: used() == 20 + unaware, "the other host's report")
        assert first.admitted(1, name, "X-Plan: free\r\n") == 0
        assert first.admitted(5, name, "X-Plan: paid\r\n") == 0


def test_explain_asks_as_a_terminator_would_and_at_the_requests_cost(cleanup, redis):
    host = Host(cleanup, redis, {
        "plans": PLANS | {"from": "header:X-Plan"},
        "rules": [BY_KEY | {"limit": "plan", "scope": "exact",
                            "costs": [{"match": {"path": "/report"}, "cost": 89}]}]})
    assert host.admitted(2, "k", "X-Plan: paid\r\n") == 2
    for url, outcome, cost in [("https://a/", "admits", 1), ("http://a:81/report", "refuses", 89)]:
        rule, = host.ask("explain", url, "-H", "X-Key: k", "-H", "X-Plan: paid")["rules"]
        assert (rule["plan"], rule["outcome"], rule["cost"]) == ("paid", outcome, cost)
    assert "header:x-plan goes first" in host.ctl("plan", "get", "k").stdout.lower()


def test_usage_names_what_is_wrong_with_its_input(cleanup, redis):
    host = Host(cleanup, redis, {"rules": [{"name": "r", "limit": "5/h"}]})
    keys = host.folder / "keys.txt"
    for content, words, message in [
            (b"192.0.2.1\n\nsecret\n", ["r", "--keys", keys], 'keys.txt:3: rule "r" counts by ip'),
            ("192.0.2.1".encode("utf-16"), ["r", "--keys", keys], "save the file as UTF-8"),
            (b"", ["r", "--keys", host.folder], "cannot be read"),
            (b"", ["r", "--keys", host.folder / "none"], "cannot be opened"),
            (b"", ["other", "192.0.2.1"], 'no rule is named "other"'),
            (b"", ["r"], "give either")]:
        keys.write_bytes(content)
        result = host.ctl("usage", *words, check=False)
        assert (result.returncode, result.stdout) == (2, "") and message in result.stderr
        assert "secret" not in result.stderr
