"""A leaky bucket holds real requests on the wire, and lets them go evenly."""

import collections
import time

import pytest

from lab import head

SMOOTH = {"name": "smooth", "algorithm": "leaky_bucket", "limit": "5/s", "queue": 10}
GAP = 0.2
STAMP = 0.002  # nginx logs whole milliseconds.


def assert_none_came_early(lab, began, count):
    """A busy machine can make any request late, so only the earliest times are certain."""
    times = [request["time"] - began for request in lab.nginx.requests()]
    print("seconds between requests:", [round(b - a, 3) for a, b in zip(times, times[1:])])
    assert len(times) == count
    assert all(at >= turn * GAP - STAMP for turn, at in enumerate(times)), times


@pytest.mark.parametrize("shared", [False, True], ids=["local", "redis"])
def test_ten_requests_at_once_reach_nginx_200_ms_apart(lab, cleanup, redis, shared):
    appliance = lab.start({"rules": [SMOOTH]}
                          | ({"redis": {"url": redis.url, "timeout": "5s"}} if shared else {}))
    appliance.wait_for_stats(lambda stats: stats["redis"]["connected"] == shared, "Redis")
    clients = [cleanup.enter_context(lab.client.converse()) for _ in range(10)]
    began = time.time()
    for number, client in enumerate(clients):
        client.send(head(f"/{number}"))

    assert [client.response().status for client in clients] == [200] * 10
    assert_none_came_early(lab, began, 10)
    assert [request["path"] for request in lab.nginx.requests()] == [f"/{n}" for n in range(10)]
    # The clients have retransmitted while they waited, and none of that is counted.
    stats = appliance.stats()
    assert (stats["requests"]["seen"], stats["requests"]["refused"]) == (10, 0)
    assert stats["requests"]["delayed"] >= 8
    assert stats["held_frames"] == 0


def test_pipelined_uploads_wait_their_turns_and_arrive_whole(lab):
    lab.start({"rules": [SMOOTH]})
    bodies = [bytes([n]) * 300_000 for n in range(3)]
    with lab.client.converse() as client:
        began = time.time()
        client.send(b"".join(head(f"/files/{n}", "PUT", {"Content-Length": len(body)}) + body
                             for n, body in enumerate(bodies)))
        assert [client.response().status for _ in bodies] == [201] * 3
    assert_none_came_early(lab, began, 3)
    assert [(lab.nginx.files / str(n)).read_bytes() for n in range(3)] == bodies


def test_nginx_accepts_a_request_that_was_held_while_quota_headers_went_by(lab):
    lab.start({"rules": [{**SMOOTH, "limit": "20/s"}], "response": {"on_allowed": True}})
    with lab.client.converse() as client:
        client.send(head() * 3)
        assert [client.response().status for _ in range(3)] == [200] * 3
    # Its answer to a segment that acknowledges bytes which it never sent (RFC 5961 §5.2).
    assert lab.backend_side.counter("TcpExtTCPChallengeACK") == 0


def test_requests_beyond_the_queue_are_refused(lab, cleanup):
    lab.start({"rules": [{**SMOOTH, "limit": "1/s", "queue": 1}]})
    clients = [cleanup.enter_context(lab.client.converse()) for _ in range(5)]
    for client in clients:
        client.send(head())
    assert collections.Counter(client.response().status for client in clients) == {200: 2, 429: 3}
