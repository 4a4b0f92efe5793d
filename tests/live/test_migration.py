"""docs/migrating-from-nginx.md, followed on a real nginx that ends TLS and strips a prefix."""

import contextlib
import os
import pathlib
import re
import ssl

import pytest
import yaml

import loopback
from lab import binary, run
from lab.lab import short_folder
from lab.nginx import make_certificate

PAGE = pathlib.Path(__file__).parents[2] / "docs/migrating-from-nginx.md"
LIMIT = "limit_req zone=billing burst=1 nodelay;"
SITE = """
limit_req_zone $binary_remote_addr zone=billing:1m rate=1r/m;
limit_req_status 429;
server {{
  listen {address}:18080;
  listen {address}:18443 ssl;
  server_name other.example.com;
  ssl_certificate {pem}; ssl_certificate_key {pem};
  return 204;
}}
server {{
  listen {address}:18443 ssl;
  server_name www.example.com;
  ssl_certificate {pem}; ssl_certificate_key {pem};
  error_page 429 @slow_down;
  location @slow_down {{ default_type application/json; return 429 '{{"slow":"down"}}'; }}
  location / {{ proxy_pass http://unix:{folder}/app.sock; }}
  location /billing/ {{ {limit} proxy_pass http://unix:{folder}/app.sock:/; }}
}}
"""


@pytest.fixture
def folder():
    with short_folder() as folder:
        yield folder


@pytest.fixture
def site(folder):
    return SITE.format(address=loopback.ADDRESS, pem=make_certificate(folder), folder=folder,
                       limit=LIMIT)


def answers_of(folder, http, top=""):
    """The status and body of each of the same few requests."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with contextlib.ExitStack() as cleanup:
        loopback.start_nginx(cleanup, folder, loopback.nginx_text(folder, http, top))
        responses = [loopback.exchange(tls.wrap_socket(loopback.connect(18443)), "GET", target,
                                       {"Host": "www.example.com"})
                     for target in ["/billing/a"] * 3 + ["/a"]]
    return [(loopback.status_of(text), text.partition("\r\n\r\n")[2]) for text in responses]


def test_the_pages_commands_end_with_suggested_limits(folder, site):
    answers_of(folder, site)
    commands = re.search(r"```sh\n(.*?)```", PAGE.read_text(), re.S)[1]
    commands = commands.replace("nginx -T", f"nginx -e stderr -c {folder}/nginx.conf -T")
    path = f"{binary('headgate').parent}:{os.environ['PATH']}"
    output = run("bash", "-eo", "pipefail", "-c", commands.replace("/var/log/nginx", str(folder)),
                 cwd=folder, env={**os.environ, "PATH": path}).stdout

    assert "4 requests: 3 allowed, 0 delayed, 1 refused" in output
    assert "Suggested limits for billing, from 1 key" in output
    assert output.split()[-3:] == ["3/day"] * 3


def test_the_printed_lines_make_nginx_answer_as_it_did(folder, site):
    before = answers_of(folder, site)
    assert before == [(200, ""), (200, ""), (429, '{"slow":"down"}'), (200, "")]

    imported = loopback.import_nginx(loopback.nginx_text(folder, site))
    assert "#   headgate unix:/run/headgate/nginx.sock;" in imported
    with contextlib.ExitStack() as cleanup:
        socket = loopback.start_headgate(cleanup, folder, yaml.safe_load(imported), "module")
        asking = site.replace(LIMIT, "").replace(
            "error_page", f"headgate unix:{socket}; headgate_timeout 30s; error_page")
        module = binary("ngx_http_headgate_module.so")
        assert answers_of(folder, asking, f"load_module {module};") == before
