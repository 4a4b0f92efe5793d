"""Bans and exemptions across a fleet, and blocklists."""

import os

from lab import wait_until

CLIENT, OTHER, THIRD = "10.80.0.10", "10.80.0.11", "10.80.0.12"


def blocked(appliance, client=CLIENT):
    return appliance.ask("explain", "http://lab/", "--client", client)["blocked"]


def is_dropped_in_xdp(lab, appliance, reason, source=CLIENT):
    before = appliance.stats()["xdp_drops"][reason]
    try:
        lab.client.connect(source=source, timeout=0.2).close()
    except TimeoutError:
        return appliance.stats()["xdp_drops"][reason] > before
    return False


def start_hosts(new_lab, redis, rule, count):
    labs = [new_lab() for _ in range(count)]
    config = {"redis": {"url": redis.url, "timeout": "10s"}, "rules": [{"name": "r", **rule}]}
    return labs, [lab.start(config) for lab in labs], config


def test_a_ban_earned_on_one_host_drops_the_client_on_all_until_another_lifts_it(new_lab, redis):
    ban = {"after": 2, "within": "1min", "for": "1h", "scope": "global"}
    labs, hosts, config = start_hosts(
        new_lab, redis, {"match": {"path": "/login"}, "limit": "1/h", "ban": ban}, 3)
    assert labs[0].client.statuses(2, "/login") == [200, 429]
    with labs[0].client.converse() as client:
        client.send(b"GET /login HTTP/1.1\r\nHost: lab\r\n\r\n")
        for lab, host in zip(labs, hosts):
            wait_until(lambda: blocked(host) and is_dropped_in_xdp(lab, host, "banned"), "the ban")
            assert lab.client.request(source=OTHER).status == 200
    assert "rule r, everywhere" in hosts[2].ctl("bans").stdout

    # Redis comes back empty, and a host comes back without state.
    redis.stop()
    hosts[1].stop()
    redis.start()
    hosts[1].start()
    wait_until(lambda: blocked(hosts[1]) == "banned", "the late host to catch up")

    assert hosts[1].ctl("unban", CLIENT).stdout == f"Lifted the ban on {CLIENT} everywhere.\n"
    for lab, host in zip(labs, hosts):
        wait_until(lambda: not blocked(host), "the ban to be lifted")
        assert lab.client.request().status == 200

    hosts[2].reload({**config, "rules": [{"name": "r", "limit": "2/h"}]})
    wait_until(lambda: sorted(str(row["rules_differ"]) for row in hosts[0].ask("fleet")["hosts"])
               == ["False", "False", "True"], "the fleet to show the other rules")
    assert "1 host has other rules" in hosts[0].ctl("fleet").stdout


def test_an_exemption_everywhere_suspends_limits_and_bans(new_lab, redis):
    (_, lab), (first, second), _ = start_hosts(new_lab, redis, {"limit": "1/h"}, 2)
    first.ctl("ban", "10.80.0.8/29", "--everywhere")
    assert "on every host for 1 h" in first.ctl(
        "exempt", CLIENT, "--for", "1h", "--everywhere").stdout
    wait_until(lambda: second.ask("exemptions")["exemptions"], "the exemption")
    wait_until(lambda: is_dropped_in_xdp(lab, second, "banned", OTHER), "the ban")
    assert lab.client.statuses(3) == [200] * 3

    assert second.ask("unexempt", CLIENT)["scope"] == "global"
    wait_until(lambda: is_dropped_in_xdp(lab, second, "banned"), "the ban to apply again")
    wait_until(lambda: blocked(first) == "banned", "the other host to follow")


def test_a_blocklist_is_followed_and_a_broken_one_changes_nothing(lab):
    path = lab.new_folder() / "drop.txt"
    path.write_text(f"; Spamhaus style\n{CLIENT}/32 ; SBL1\nnonsense\n{THIRD}/30\n")
    host = lab.start({"deny_files": [str(path)], "trusted_proxies": [THIRD], "rules": []})
    assert f"{path}:3: \"nonsense\"" in host.log()
    assert f"overlaps {THIRD} of trusted_proxies" in host.log()
    wait_until(lambda: is_dropped_in_xdp(lab, host, "denied"), "the drop")
    assert lab.client.request(source=THIRD).status == 200

    for damage, cause in [(path.unlink, "No such file"),
                          (lambda: path.write_text(""), "holds no addresses"),
                          (lambda: path.write_text(f"{OTHER}\n10.80."), ":2: \"10.80.\""),
                          (lambda: path.write_text("10.80.0.1"), "txt: the file seems cut off")]:
        damage()
        wait_until(lambda: cause in host.log(), cause)
        assert (blocked(host), blocked(host, OTHER)) == ("denied", None)
        assert host.stats()["access"]["failing_deny_files"] == 1

    # A slow download, which a second file's change shows to have been looked at.
    clock = path.with_name("clock.txt")
    clock.write_text("192.0.2.1\n")
    host.reload({"deny_files": [str(path), str(clock)], "rules": []})
    with open(path, "w") as download:
        print(OTHER, file=download, flush=True)
        for address in ("192.0.2.2", "192.0.2.3"):
            clock.with_suffix(".new").write_text(f"{address}\n")
            os.replace(clock.with_suffix(".new"), clock)
            wait_until(lambda: blocked(host, address), "the other file")
        assert blocked(host) == "denied"
    wait_until(lambda: is_dropped_in_xdp(lab, host, "denied", OTHER), "the new list")
    assert lab.client.request().status == 200
    assert host.stats()["access"]["failing_deny_files"] == 0
