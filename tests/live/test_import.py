"""The imported rules answer as nginx does.

One nginx serves two sites: port 8080 with limits, and port 80 without. The rules imported from
the former guard the latter, and both get the same requests.
"""

import collections
import concurrent.futures

import pytest
import yaml

from lab import CLIENTS
from lab.appliance import binary
from lab.process import run

# `return` would answer before nginx limits, so every location serves a built-in image.
LIMITED = r"""
limit_req_zone $binary_remote_addr zone=site:1m rate=1r/m;
limit_req_zone $http_x_api_key zone=api:1m rate=1r/m;
limit_req_zone $arg_user zone=scripts:1m rate=1r/m;
limit_req_zone $binary_remote_addr zone=slow:1m rate=1r/s;
limit_req_status 429;
server {
  listen PORT;
  limit_req zone=site burst=4 nodelay;
  location / { empty_gif; }
  location = /health { return 200; }
  location /api/ {
    limit_req zone=api burst=2 nodelay;
    empty_gif;
    location /api/trial/ { limit_req_dry_run on; limit_req zone=site; empty_gif; }
  }
  location ^~ /static/ { empty_gif; }
  location ~* \.php$ { limit_req zone=scripts; empty_gif; }
  location = /slow { limit_req zone=slow burst=2; empty_gif; }
}
server {
  listen PORT;
  server_name *.partner.test;
  location / { empty_gif; }
  location /v2/ { limit_req zone=api burst=2 nodelay; empty_gif; }
}
"""

KEY = {"X-API-Key": "one"}
PARTNER = {"Host": "a.partner.test"}
REQUESTS = (
    [("/health", {})] * 2 + [("/", {}), ("/static/a.php", {})] * 3 + [("/health", {})]
    + [("/api/x", KEY), ("/v2/x", {**KEY, **PARTNER})] * 2 + [("/api/x", {}), ("/", PARTNER)] * 4
    + [("/api/x.PHP?user=a", KEY), ("//x/../b.php?user=b", {}), ("/c.php", {})] * 2
)


@pytest.fixture
def guarded(new_lab):
    lab = new_lab(nginx={"http": LIMITED.replace("PORT", "8080")})
    text = "http {" + LIMITED.replace("PORT", "80") + "}"
    imported = run(binary("headgate"), "import", "nginx", "-", input=text).stdout
    lab.start(yaml.safe_load(imported))
    return lab


def test_same_requests_get_the_same_answers(guarded):
    def answers(port):
        return [guarded.client.request(path, headers, port=port, source=source).status
                for source in CLIENTS[:2] for path, headers in REQUESTS]

    by_nginx = answers(8080)
    assert set(by_nginx) == {200, 429}
    assert answers(80) == by_nginx


def test_a_delaying_burst_admits_as_many(guarded):
    def answers(port):
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            return collections.Counter(pool.map(
                lambda _: guarded.client.request("/slow", port=port).status, range(6)))

    assert answers(80) == answers(8080) == {200: 3, 429: 3}
