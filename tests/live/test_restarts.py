"""What `state_dir` keeps across a stop or a crash."""

from lab import wait_until

KEY = {"X-API-Key": "k"}
QUOTA = {"name": "api", "key": "header:X-API-Key", "limit": "100/month"}


def remaining(appliance, key="k", rule="api"):
    return appliance.ask("show", rule, key)["remaining"]


def test_a_crash_keeps_counts_and_bans_as_of_the_last_save(lab):
    state = lab.new_folder() / "state"
    appliance = lab.start({"state_dir": str(state), "rules": [QUOTA]})
    assert lab.client.statuses(7, headers=KEY) == [200] * 7
    appliance.ctl("ban", "10.80.0.11", "--for", "1h")
    for _ in range(3):  # The second save from now began after all of that.
        last = (state / "counts").exists() and (state / "counts").stat().st_mtime_ns
        wait_until(lambda: (state / "counts").exists()
                   and (state / "counts").stat().st_mtime_ns != last, "a save")
    appliance.kill()
    appliance.start()
    assert remaining(appliance) == 93
    assert [ban["address"] for ban in appliance.ask("bans")["bans"]] == ["10.80.0.11"]


def test_a_shared_count_outlasts_a_restart_of_headgate_and_then_of_redis(lab, redis):
    config = {"redis": {"url": redis.url, "timeout": "10s"}, "rules": [QUOTA]}
    appliance = lab.start({**config, "state_dir": str(lab.new_folder())}, driver="af_packet")
    assert lab.client.statuses(60, headers=KEY) == [200] * 60
    assert "has no persistence" in appliance.command("doctor", check=False).stdout
    appliance.stop()
    appliance.start()
    assert remaining(appliance) == 40
    redis.stop()
    redis.start()
    wait_until(lambda: redis.call("KEYS", "*}:" + "?" * 32), "the count to be offered")
    appliance.stop()

    # A host without any state of its own finds it in Redis.
    other = lab.start(config, driver="af_packet")
    assert lab.client.request(headers=KEY).status == 200
    wait_until(lambda: other.stats()["redis"]["keys_synced"], "the key to be reconciled")
    assert remaining(other) == 39
