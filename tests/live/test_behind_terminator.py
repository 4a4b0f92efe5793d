"""The recipe of docs/deployment.md for the wire between a TLS terminator and its backends."""

from lab import CLIENTS


def test_each_client_of_a_tls_terminator_has_its_own_limit(lab):
    lab.start({"trusted_proxies": [CLIENTS[0]], "rules": [{"name": "r", "limit": "2/h"}]})
    lab.haproxy()

    def status(source):
        return lab.client.curl("-k", "-o", "/dev/null", "-w", "%{http_code}", "--interface", source,
                               f"https://{CLIENTS[0]}:8443/").stdout

    assert [status(CLIENTS[1]) for _ in range(3)] == ["200", "200", "429"]
    assert status(CLIENTS[2]) == "200"
