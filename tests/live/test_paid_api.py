"""config/paid-api.yaml, with its addresses and its source of keys changed; and replay."""

import json
import time
from pathlib import Path

import jwt
import pytest
import yaml

from lab import CLIENTS, binary, head, run, wait_until

EXAMPLE = Path(__file__).parents[2] / "config/paid-api.yaml"
SECRET = "a secret that only this test uses"

# An upload keeps a request at /v1/slow or /login in flight until its body is whole.
BACKEND = """
location = /v1/completions { add_header X-Tokens-Used $arg_tokens; return 200 "ok"; }
location = /v1/slow { proxy_pass http://127.0.0.1/; }
location = /login { proxy_pass http://127.0.0.1/status/$arg_status; }
"""


@pytest.fixture
def api(new_lab, redis, request):
    """A parameter replaces the login rule's `reserve`."""
    lab = new_lab(nginx={"server": BACKEND})
    config = yaml.safe_load(EXAMPLE.read_text())
    for setting in ("ports", "inspect", "metrics"):
        del config[setting]
    del config["jwt"]["keys"]
    config["jwt"]["secret"] = SECRET
    config["redis"] = {"url": redis.url, "timeout": "10s"}
    if hasattr(request, "param"):
        del config["rules"][-1]["reserve"]
        config["rules"][-1] |= request.param
    config["decision_log"] = str(lab.new_folder() / "decisions.jsonl")
    appliance = lab.start(config)
    appliance.wait_for_stats(lambda stats: stats["redis"]["connected"], "a connection to Redis")
    return lab, appliance, Path(config["decision_log"])


def signed_in(tenant, tier, lifetime=3600):
    claims = {"iss": "https://id.example", "aud": "api", "exp": int(time.time()) + lifetime,
              "tenant": tenant, "tier": tier}
    return {"Authorization": "Bearer " + jwt.encode(claims, SECRET)}


def test_tiers_costs_and_the_customer_in_every_view(api):
    lab, appliance, log = api
    assert lab.client.request("/v1/items").status == 401

    free = lab.client.request("/v1/reports/sales", signed_in("acme", "free"))
    assert (free.headers["RateLimit-Limit"], free.headers["RateLimit-Remaining"]) == ("5", "10")
    assert free.headers["RateLimit-Policy"].startswith("5;w=1, 1000;w=2")
    paid = lab.client.request("/v1/reports/sales", signed_in("globex", "paid"))
    assert (paid.headers["RateLimit-Limit"], paid.headers["RateLimit-Remaining"]) == ("100", "190")

    # A refreshed token draws on the same budget.
    lifetimes = iter(range(4000, 5000))
    wait_until(lambda: lab.client.request(
        "/v1/reports/sales", signed_in("acme", "free", next(lifetimes))).status == 429, "a refusal")

    def refusals():
        return [record for record in map(json.loads, log.read_text().splitlines())
                if "key" in record]

    wait_until(refusals, "a record")
    assert [(r["rule"], r["key"], r["plan"]) for r in refusals()] == [("api", "acme", "free")]
    plans = appliance.stats()["rules"]["api"]["plans"]
    assert (plans["free"]["refused"], plans["paid"]["matched"]) == (1, 1)
    wait_until(lambda: [(row["key"], row["refused"]) for row in
                        appliance.ask("top")["rules"].get("api", {}).get("most_refused", [])]
               == [("acme", 1)], "the tenant in top")


def test_the_response_gives_the_cost_of_model_tokens(api):
    lab, _, _ = api
    tenant = signed_in("acme", "paid")

    def complete(tokens):
        return lab.client.request(f"/v1/completions?tokens={tokens}", tenant, "POST")

    # At 500 each, only 40 would pass at once.
    assert [complete(1).status for _ in range(60)] == [200] * 60
    assert complete(1_000_000).status == 200
    refusal = complete(1)
    assert (refusal.status, refusal.headers["RateLimit-Limit"]) == (429, "20000")
    assert int(refusal.headers["Retry-After"]) > 2800
    assert lab.client.request("/v1/items", tenant).status == 200


def begin_upload(lab, cleanup, target, headers=None, **options):
    upload = cleanup.enter_context(lab.client.converse(**options))
    upload.send(head(target, "POST", {"Content-Length": "1", **(headers or {})}))
    return upload


def test_requests_in_flight_are_capped_until_they_end(api, cleanup):
    lab, appliance, _ = api
    tenant = signed_in("acme", "paid")
    uploads = [begin_upload(lab, cleanup, "/v1/slow", tenant) for _ in range(20)]
    appliance.wait_for_stats(lambda stats: stats["rules"]["busy"]["matched"] == 20, "20 requests")
    assert lab.client.request("/v1/items", tenant).status == 429
    assert lab.client.request("/v1/items", signed_in("globex", "paid")).status == 200

    uploads[0].send(b"x")
    assert uploads[0].response().status == 200
    begin_upload(lab, cleanup, "/v1/slow", tenant)
    appliance.wait_for_stats(lambda stats: stats["rules"]["busy"]["matched"] == 23, "another")
    assert lab.client.request("/v1/items", tenant).status == 429
    uploads[1].__exit__()
    wait_until(lambda: lab.client.request("/v1/items", tenant).status == 200, "a free place")


@pytest.mark.parametrize("api", [{"reserve": True}, {"scope": "exact"}], indirect=True,
                         ids=["reserve", "exact"])
def test_five_of_forty_parallel_guesses_reach_the_server(api, cleanup):
    lab, appliance, _ = api
    assert lab.client.statuses(8, "/login?status=200", method="POST") == [200] * 8
    guesses = [begin_upload(lab, cleanup, "/login?status=401", source=CLIENTS[1])
               for _ in range(40)]
    appliance.wait_for_stats(lambda stats: stats["rules"]["bad-logins"]["matched"] == 48, "all")
    statuses = []
    for guess in guesses:
        guess.send(b"x")
        statuses.append(guess.response().status)
    assert sorted(statuses) == [401] * 5 + [429] * 35


def test_replay_follows_months_costs_requests_in_flight_and_dry_runs(tmp_path):
    rules = {"month": {"limit": ["5/s", "2/month"]},
             "tokens": {"limit": "100/h", "algorithm": "fixed_window", "cost_header": "X-Used"},
             "busy": {"count": "in_flight", "limit": 1},
             "trial": {"limit": "1/h", "dry_run": True}}
    (tmp_path / "c.yaml").write_text(json.dumps({"rules": [
        {"name": name, "match": {"path": f"/{name}"}, **rule} for name, rule in rules.items()]}))
    # The rule, the seconds from the end of 29 February 2028, and whether it refuses.
    # A line is written when its request ends, which is five seconds later.
    lines = [("month", -3, False), ("month", -2, False), ("month", -1, True), ("month", 0, False),
             ("tokens", 10, False), ("tokens", 3610, True), ("tokens", 7210, False),
             ("busy", 8000, False), ("busy", 8004, True), ("busy", 8006, False),
             ("trial", 9000, False), ("trial", 9001, True)]
    (tmp_path / "log").write_text("".join(
        f'192.0.2.7 {1_835_481_600 + second + 5}.500 "GET /{name} HTTP/1.1" 200 250 5.000\n'
        for name, second, _ in lines))
    run(binary("headgate"), "replay", "-c", tmp_path / "c.yaml", tmp_path / "log", "--decisions",
        tmp_path / "out", "--log-format",
        '$remote_addr $msec "$request" $status $sent_http_x_used $request_time')
    records = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert [record.get("rule") for record in records] == [
        name if refuses else None for name, _, refuses in lines]
    assert records[-1]["dry_run"]
