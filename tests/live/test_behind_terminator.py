"""The recipe of docs/deployment.md for the wire between a TLS terminator and its backends."""

import pytest

from lab import CLIENTS, CLIENTS6

PROXY, ALICE, BOB = CLIENTS[:3]
TWO_AN_HOUR = {"name": "r", "limit": "2/h"}
BEHIND_PROXY = {"trusted_proxies": [PROXY], "rules": [TWO_AN_HOUR]}


def statuses(lab, source, count, *options):
    """Of HTTPS requests to HAProxy, on one connection for as long as that lasts."""
    url = f"https://[{CLIENTS6[0]}]:8443/" if ":" in source else f"https://{PROXY}:8443/"
    output = lab.client.curl("-k", "-w", "%{stderr}%{http_code} ", "--interface", source, *options,
                             *[url] * count).stderr
    return [int(status) for status in output.split()]


def test_each_client_of_a_tls_terminator_has_its_own_limit(lab):
    lab.start(BEHIND_PROXY)
    lab.haproxy()
    for source in (ALICE, BOB, CLIENTS6[1]):
        assert statuses(lab, source, 3) == [200, 200, 429]
    assert statuses(lab, ALICE, 1, "-H", "X-Forwarded-For: 192.0.2.7") == [429]


def test_a_terminator_that_is_not_trusted_is_one_client(lab):
    lab.start({"rules": [TWO_AN_HOUR]})
    lab.haproxy()
    assert statuses(lab, ALICE, 2) + statuses(lab, BOB, 1) == [200, 200, 429]


@pytest.mark.parametrize("version", ["send-proxy", "send-proxy-v2-ssl"])
def test_the_proxy_protocol_names_the_client(new_lab, version):
    lab = new_lab(nginx={"server": "listen 8000 proxy_protocol;"
                                   "real_ip_header proxy_protocol; set_real_ip_from 0.0.0.0/0;"})
    lab.start({**BEHIND_PROXY, "inspect": {"http": [8000], "proxy_protocol": [8000]}})
    lab.haproxy(mode="tcp", options=[], server=version, port=8000)
    sources = [ALICE, BOB, CLIENTS6[1]]
    for source in sources:
        assert statuses(lab, source, 4) == [200, 200, 429, 429]
    # HAProxy listens on one socket for both families, and so names IPv4 clients as mapped IPv6.
    assert [request["client"].removeprefix("::ffff:") for request in lab.nginx.requests()] == [
        source for source in sources for _ in range(2)]


def test_a_pooled_backend_connection_outlasts_429s(lab):
    appliance = lab.start({**BEHIND_PROXY, "response": {"keep_alive": True}})
    lab.haproxy()
    assert statuses(lab, ALICE, 5) == [200, 200, 429, 429, 429]
    assert statuses(lab, BOB, 3) == [200, 200, 429]
    assert statuses(lab, ALICE, 1) == [429]
    assert statuses(lab, CLIENTS[3], 1) == [200]
    assert (len(lab.nginx.requests()), lab.nginx.connections()) == (5, 1)
    assert appliance.stats()["events"]["reply_kept_connection"] == 5


def test_a_ban_falls_on_the_client_and_never_on_the_terminator(lab):
    ban = {"after": 2, "within": "1min", "for": "10min"}
    appliance = lab.start({**BEHIND_PROXY, "rules": [
        {**TWO_AN_HOUR, "match": {"method": "GET"}, "action": "drop", "ban": ban}]})
    lab.haproxy()
    assert statuses(lab, ALICE, 4) == [200, 200, 429, 429]
    appliance.wait_for_stats(lambda stats: stats["tables"]["bans"]["used"] == 1, "the ban")
    assert statuses(lab, ALICE, 1, "-X", "POST") == [429]
    assert statuses(lab, BOB, 1) == [200]
