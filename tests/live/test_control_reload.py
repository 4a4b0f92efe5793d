"""Changing a running appliance: reloads, clear and plans."""

import concurrent.futures
import signal

from lab import wait_until

KEY = {"X-API-Key": "secret-key"}


def per_key(limit, **more):
    return {"rules": [{"name": "api", "key": "header:X-API-Key", "limit": limit}], **more}


def test_a_hundred_reloads_under_load_bring_no_error_and_no_extra_admission(lab):
    def config(turn):
        # The rule keeps its counts although it moves in the list, and others come and go.
        others = [{"name": f"other-{turn}", "limit": "100000000/s"}] * (turn % 2)
        return {"rules": others + [{"name": "r", "limit": "1/day", "burst": 500}],
                "response": {"keep_alive": True}}

    appliance = lab.start(config(0))

    def reload_a_hundred_times():
        appliance.wait_for_stats(lambda stats: stats["requests"]["seen"], "load")
        for turn in range(1, 101):
            appliance.reload(config(turn))

    loads = []
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        reloads = pool.submit(reload_a_hundred_times)
        while not reloads.done():
            loads.append(lab.client.wrk(seconds=2))
        reloads.result()

    stats = appliance.stats()
    assert [load.output for load in loads if load.socket_errors] == []
    assert stats["reloads"]["succeeded"] == 100
    assert stats["requests"]["refused"] > 0
    assert stats["requests"]["allowed"] == len(lab.nginx.requests()) == 500


def test_sighup_reloads_and_keeps_the_counts(lab):
    appliance = lab.start(per_key("5/h"))
    assert lab.client.statuses(4, headers=KEY) == [200] * 4
    appliance.configure(per_key("5/h", response={"status": 503}))
    appliance.process.signal(signal.SIGHUP)
    appliance.wait_for_stats(lambda stats: stats["reloads"]["succeeded"], "the reload")
    assert lab.client.statuses(2, headers=KEY) == [200, 503]


def test_refused_reload_tells_the_caller_and_changes_nothing(lab):
    appliance = lab.start(per_key("1/h"))
    for config, words in [
        (per_key("often"), ["headgate.yaml:", "rules[0].limit"]),
        (per_key("9/s", tables={"connections": 1000}), ["tables.connections", "restart"]),
        (per_key("9/s", ports={"inside": {"interface": "other"}}), ["ports", "restart"]),
    ]:
        appliance.configure(config)
        result = appliance.ctl("reload", check=False)
        assert result.returncode == 2 and all(word in result.stderr for word in words)
    appliance.process.signal(signal.SIGHUP)
    appliance.wait_for_stats(lambda stats: stats["reloads"]["failed"] == 4, "the reload")
    assert lab.client.statuses(2, headers=KEY) == [200, 429]
    assert "FAILED" in appliance.ctl("stats").stdout


def test_clear_frees_a_key_on_every_host(new_lab, redis):
    labs = [new_lab(), new_lab()]
    first, second = (lab.start(per_key("3/h", redis={"url": redis.url})) for lab in labs)

    def remaining(appliance):
        return appliance.ask("show", "api", "secret-key")["remaining"]

    assert labs[1].client.statuses(4, headers=KEY) == [200, 200, 200, 429]
    second.wait_for_stats(lambda stats: stats["redis"]["keys_synced"], "a sync")
    assert remaining(second) == 0
    first.ctl("clear", "api", "secret-key")
    wait_until(lambda: remaining(second) == 3, "the other host to follow")
    wait_until(lambda: labs[1].client.request(headers=KEY).status == 200, "an admission")
    assert "uid 0: clear api" in first.log() and "secret-key" not in first.log()


def test_plan_commands_change_what_a_key_may_do(lab, redis):
    plans = {"limits": {"free": "1/h", "paid": "3/h"}, "default": "free"}
    appliance = lab.start(per_key("plan", plans=plans, redis={"url": redis.url}))
    appliance.ctl("plan", "set", "secret-key", "paid")
    assert appliance.ask("plan", "get", "secret-key")["source"] == "redis"
    explained = appliance.ask("explain", "/", "-H", "Accept: */*", "-H", "X-API-Key: secret-key")
    assert [rule["plan"] for rule in explained["rules"]] == ["paid"]
    assert lab.client.statuses(4, headers=KEY) == [200, 200, 200, 429]

    assert appliance.ask("plan", "unset", "secret-key")["removed"]
    assert appliance.ask("plan", "get", "secret-key")["plan"] == "free"
    assert "uid 0: plan set" in appliance.log() and "secret-key" not in appliance.log()
