"""Behind an L4 balancer that wraps the clients' packets."""

import pytest

from lab import CLIENTS, wait_until
from lab.balancer import SERVICE, TUNNELS, Balancer

RULES = [{"name": "r", "limit": "2/h"}]


@pytest.mark.parametrize("kind, direct_return",
                         [*((kind, True) for kind in TUNNELS), ("ipip", False)])
def test_limits_and_bans_apply_to_the_inner_client(lab, cleanup, kind, direct_return):
    balancer = Balancer(lab, cleanup, kind, direct_return)
    appliance = lab.start({"inspect": {"balancers": [balancer.address]}, "rules": RULES})
    with lab.client.converse(host=SERVICE) as client:
        assert [client.get().status for _ in range(3)] == [200, 200, 429]
        wait_until(lambda: not lab.backend_side.open_connections(), "the backend's reset")
    assert lab.client.request(host=SERVICE, source=CLIENTS[1]).status == 200
    assert [each["client"] for each in lab.nginx.requests()] == [CLIENTS[0]] * 2 + [CLIENTS[1]]

    appliance.ctl("ban", CLIENTS[1], "--for", "1h")
    with pytest.raises(TimeoutError):
        lab.client.connect(SERVICE, source=CLIENTS[1], timeout=0.3)
    appliance.wait_for_stats(lambda stats: stats["xdp_drops"]["banned"], "a drop in XDP")
    assert lab.client.request(host=SERVICE, source=CLIENTS[2]).status == 200


def test_a_wrapped_connection_gets_quota_headers_where_its_responses_cross(new_lab, cleanup):
    lab = new_lab(queues=2)
    balancer = Balancer(lab, cleanup, "gue", direct_return=False)
    lab.start({"inspect": {"balancers": [balancer.address]}, "rules": RULES,
               "response": {"on_allowed": True, "keep_alive": True}}, workers=2)
    with lab.client.converse(host=SERVICE) as client:
        responses = [client.get() for _ in range(4)]
    assert [(each.status, each.headers["RateLimit-Remaining"]) for each in responses] == [
        (200, "1"), (200, "0"), (429, "0"), (429, "0")]


def test_the_same_packets_from_anyone_else_charge_nobody_and_are_counted(lab, cleanup):
    Balancer(lab, cleanup, "gre", direct_return=True)
    appliance = lab.start({"inspect": {"balancers": ["192.0.2.0/24"]}, "rules": RULES})
    assert lab.client.statuses(3, host=SERVICE) == [200] * 3
    stats = appliance.stats()
    assert stats["requests"]["seen"] == 0 and stats["uninspected"]["encapsulated"] >= 3
