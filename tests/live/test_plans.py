"""Each API key gets the limit of its plan."""

import hashlib

from lab import CLIENTS, wait_until

LIMITS = {"free": "2/h", "paid": "5/h", "staff": "unlimited"}


def by_plan(plans, **more):
    return {"plans": {"limits": LIMITS, **plans}, **more, "rules": [
        {"name": "api", "key": "header:X-API-Key", "limit": "plan", "missing_key": "refuse"}]}


def admitted(lab, key, **options):
    return lab.client.statuses(8, headers={"X-API-Key": key}, **options).count(200)


def test_plans_from_the_file_and_no_fresh_quota_for_an_invented_key(lab):
    lab.start(by_plan({"keys": {"f": "free", "p": "paid", "s": "staff"}, "default": "free"}))
    assert [admitted(lab, key) for key in ("f", "p", "s", "invented", "another")] == [2, 5, 8, 2, 0]
    assert admitted(lab, "invented", source=CLIENTS[1]) == 2
    assert lab.client.request().status == 401


def test_a_plan_in_redis_holds_from_the_first_request_and_can_be_raised(lab, redis):
    redis.call("HSET", "headgate:plans", hashlib.sha256(b"customer").hexdigest(), "free")
    appliance = lab.start(by_plan({"cache": "200ms"}, redis={"url": redis.url, "timeout": "5s"}))
    appliance.wait_for_stats(lambda stats: stats["redis"]["connected"], "a connection to Redis")
    assert lab.client.request(headers={"X-API-Key": "unknown"}).status == 401
    assert admitted(lab, "customer") == 2

    appliance.ctl("plan", "set", "customer", "paid")
    wait_until(lambda: lab.client.request(headers={"X-API-Key": "customer"}).status == 200,
               "the new plan")
    assert admitted(lab, "customer") == 2
