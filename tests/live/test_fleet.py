"""Three appliances on one Redis, each with its own client and nginx."""

import collections
import itertools
import time

from lab import head

PER_KEY = {"name": "api", "key": "header:X-API-Key"}
SPREADS = {"even": [0, 1, 2], "90/10": [0] * 9 + [1] + [0] * 9 + [2], "all on one": [0]}


def start_fleet(new_lab, redis, rule, hosts=3, timeout="10s", **more):
    labs = [new_lab() for _ in range(hosts)]
    config = {"redis": {"url": redis.url, "timeout": timeout}, "rules": [PER_KEY | rule], **more}
    appliances = [lab.start(config, driver="af_packet") for lab in labs]
    for appliance in appliances:
        appliance.wait_for_stats(
            lambda stats: stats["redis"]["connected"] and stats["redis"]["hosts"] == hosts,
            "the whole fleet")
    return labs, appliances


def test_exact_admits_25_of_120_concurrent_requests(new_lab, redis, cleanup):
    labs, appliances = start_fleet(new_lab, redis, {"limit": "25/day", "scope": "exact"})
    clients = [cleanup.enter_context(lab.client.converse()) for lab in labs * 40]
    redis.freeze()  # So that all are under way before the first is decided.
    for client in clients:
        client.send(head(headers={"X-API-Key": "k"}))
    for appliance in appliances:
        appliance.wait_for_stats(lambda stats: stats["held_frames"] == 40, "requests to be held")
    redis.thaw()

    statuses = collections.Counter(client.response().status for client in clients)
    assert statuses == {200: 25, 429: 95}
    assert sum(len(lab.nginx.requests()) for lab in labs) == 25


def test_a_frozen_redis_delays_no_request_under_global(new_lab, redis):
    # A request that waited for Redis, or for this time-out, would outlast the client's patience.
    (lab,), (appliance,) = start_fleet(new_lab, redis, {"limit": "20/day"}, hosts=1, timeout="60s")
    redis.freeze()
    for key in "abc":
        assert lab.client.statuses(22, headers={"X-API-Key": key}) == [200] * 20 + [429] * 2
    stats = appliance.stats()
    assert (stats["requests"]["delayed"], stats["redis"]["keys_synced"]) == (0, 0)
    redis.thaw()
    appliance.wait_for_stats(lambda stats: stats["redis"]["keys_synced"] >= 3, "the use to be told")


class SteadyClient:
    def __init__(self, spread, rate):
        self.request = head(headers={"X-API-Key": f"{spread} at {rate}"})
        self.hosts = itertools.cycle(SPREADS[spread])
        self.rate = rate
        self.due = 0
        self.statuses = collections.Counter()


def send_what_is_due(clients, connections, elapsed):
    waiting = []
    for client in clients:
        count, client.due = divmod(client.due + client.rate * elapsed, 1)
        for host in itertools.islice(client.hosts, int(count)):
            connections[host].send(client.request)
            waiting.append((client, connections[host]))
    for client, connection in waiting:
        client.statuses[connection.response().status] += 1


def test_overload_is_held_within_one_percent_and_a_modest_client_is_never_refused(
        new_lab, redis, cleanup, algorithm="token_bucket", limit=200, least_seconds=4):
    labs, _ = start_fleet(new_lab, redis, {"limit": f"{limit}/s", "algorithm": algorithm},
                          response={"keep_alive": True})
    connections = [cleanup.enter_context(lab.client.converse()) for lab in labs]
    heavy = {spread: SteadyClient(spread, 2.5 * limit) for spread in SPREADS}
    modest = {spread: SteadyClient(spread, 0.8 * limit) for spread in SPREADS}
    head_start = algorithm == "token_bucket"  # A bucket starts with one second's worth.

    # The promise is for the long run. What is owed at the end, or lost while a busy machine does
    # not run the test, weighs less with each second.
    time.sleep(-time.time() % 1)
    began = last = time.time()
    for second in range(1, 41):
        while (now := time.time()) < began + second:
            send_what_is_due([*heavy.values(), *modest.values()], connections, min(now - last, 0.1))
            last = now
            time.sleep(0.002)
        errors = {spread: client.statuses[200] / (limit * (second + head_start)) - 1
                  for spread, client in heavy.items()}
        if second >= least_seconds and all(abs(error) <= 0.01 for error in errors.values()):
            break

    print(f"after {second} s:", errors, [client.statuses for client in heavy.values()],
          [client.statuses for client in modest.values()])
    assert all(abs(error) <= 0.01 for error in errors.values()), errors
    assert all(client.statuses.keys() == {200} for client in modest.values())
    assert sum(len(lab.nginx.requests()) for lab in labs) == sum(
        client.statuses[200] for client in [*heavy.values(), *modest.values()])
