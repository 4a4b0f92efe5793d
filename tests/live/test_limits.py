"""A limit holds on real traffic, however the appliance is set up and however many there are."""

import collections
import concurrent.futures
import time

import pytest

from lab import BACKEND, BACKEND6, CLIENTS, CLIENTS6, read_response, wait_until

RULE = {"name": "api", "key": "header:X-API-Key", "limit": "10/h"}
PER_KEY = {"rules": [RULE]}
ALICE = {"X-API-Key": "alice"}
TEN_THEN_REFUSED = [200] * 10 + [429] * 5


@pytest.mark.parametrize("workers, queues", [(1, 1), (2, 1), (2, 2)])
def test_ten_an_hour_admits_ten_for_each_key(new_lab, driver, workers, queues):
    lab = new_lab(queues=queues)
    appliance = lab.start(PER_KEY, driver=driver, workers=workers)

    for key, host in (("over-ipv4", BACKEND), ("over-ipv6", BACKEND6)):
        assert lab.client.statuses(15, headers={"X-API-Key": key}, host=host) == TEN_THEN_REFUSED

    logged = collections.Counter(request["key"] for request in lab.nginx.requests())
    assert logged == {"over-ipv4": 10, "over-ipv6": 10}
    stats = appliance.stats()
    assert stats["requests"].items() >= {
        "seen": 30, "allowed": 20, "delayed": 0, "refused": 10}.items()
    assert stats["rules"]["api"].items() >= {"matched": 30, "refused": 10}.items()


def test_two_workers_admit_ten_of_many_at_once(new_lab, driver):
    lab = new_lab(queues=2)
    lab.start(PER_KEY, driver=driver, workers=2)
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        statuses = pool.map(lambda _: lab.client.request(headers=ALICE).status, range(60))
        assert collections.Counter(statuses) == {200: 10, 429: 50}


def test_each_client_address_has_its_own_quota(lab):
    lab.start("rules: [{name: r, limit: 1/h}]")
    for host, sources in ((BACKEND, CLIENTS), (BACKEND6, CLIENTS6)):
        for source in sources[:2]:
            assert lab.client.statuses(2, host=host, source=source) == [200, 429]


def test_requests_on_one_connection_count_once_each_even_when_cut_up(lab):
    lab.start("rules: [{name: r, limit: 3/h}]")
    statuses = []
    with lab.client.connect() as connection, connection.makefile("rb") as stream:
        for _ in range(4):
            for piece in (b"GE", b"T / HTTP/1.1\r\nHo", b"st: a\r\n\r", b"\n"):
                connection.sendall(piece)
            statuses.append(read_response(stream).status)
    assert statuses == [200, 200, 200, 429]
    # The first pieces of the refused head have crossed. nginx logs such a remnant as a 400.
    assert [request["status"] for request in lab.nginx.requests()] == [200, 200, 200, 400]


def start_on_redis(lab, redis, scope="global"):
    appliance = lab.start({"redis": {"url": redis.url, "timeout": "5s"},
                           "rules": [{**RULE, "scope": scope}]})
    appliance.wait_for_stats(lambda stats: stats["redis"]["connected"], "a connection to Redis")
    return appliance


@pytest.mark.parametrize("scope", ["exact", "global"])
def test_two_appliances_on_one_redis_share_ten(new_lab, redis, scope):
    labs = [new_lab(), new_lab()]
    appliances = [start_on_redis(lab, redis, scope) for lab in labs]

    def notices_heard():
        return sum(appliance.stats()["redis"]["notices"]["heard"] for appliance in appliances)

    def send(key, turns):
        for turn in turns:
            yield labs[turn].client.request(headers={"X-API-Key": key}).status
            time.sleep(0.03)  # Three sync intervals.

    for spent, (key, turns) in enumerate((("alternating", [0, 1] * 5), ("moving", [0] * 10)), 1):
        assert list(send(key, turns)) == [200] * 10, key
        if scope == "global":  # Only a busy machine has to wait here.
            wait_until(lambda spent=spent: notices_heard() == spent, "the other host to hear")
        assert list(send(key, [1, 0, 1, 0])) == [429] * 4, key

    logged = collections.Counter(request["key"] for lab in labs for request in lab.nginx.requests())
    assert logged == {"alternating": 10, "moving": 10}


def test_losing_redis_stops_neither_traffic_nor_limiting(lab, redis):
    appliance = start_on_redis(lab, redis)
    redis.stop()
    assert lab.client.statuses(15, headers=ALICE) == TEN_THEN_REFUSED
    appliance.wait_for_stats(lambda stats: not stats["redis"]["connected"], "the loss to show")
