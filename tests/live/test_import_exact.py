"""A limit that the importer grades exact refuses the very requests that nginx refuses.

Each seed gives a configuration and requests, which go to nginx and to the imported rules. A limit
of another grade stays in nginx, where it still shields later locations, but with a burst that no
test reaches; its rules are removed. HEADGATE_IMPORT_SEEDS=FIRST-LAST runs other seeds.
"""

import collections
import contextlib
import os
import re
import socket

import yaml

import loopback
from lab.lab import short_folder
from nginx_sites import FILES, Site

REQUESTS_PER_SITE = 200
GRADED_LIMIT = re.compile(r"^# stdin:(\d+): ([a-z ]+): limit_req zone.*\n((?:#     .*\n)*)", re.M)


def keep_only_exact(text, imported):
    """Returns both configurations with nothing but the exact limits able to refuse."""
    lines = text.split("\n")
    config = yaml.safe_load(imported)
    for number, grade, notes in GRADED_LIMIT.findall(imported):
        if grade != "exact":
            at = int(number) - 1
            lines[at] = re.sub(r"(zone=\w+).*", r"\1 burst=100000 nodelay;", lines[at])
            names = re.findall(r"^#     rule (\S+)$", notes, re.M)
            config["rules"] = [rule for rule in config["rules"] if rule["name"] not in names]
    return "\n".join(lines), config


def nginx_refuses(request):
    response = loopback.exchange(loopback.connect(request.port, request.client), request.method,
                                 request.target, {"Host": request.host, **request.headers})
    return "X-Limit: REJECTED\r\n" in response


def headgate_refuses(path, request):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(30)
    connection.connect(str(path))
    status = loopback.status_of(loopback.exchange(connection, "GET", "/check?refuse=403", {
        "Host": "headgate", "X-Forwarded-Method": request.method, "X-Forwarded-Host": request.host,
        "X-Forwarded-Uri": request.target, "X-Forwarded-Port": request.port,
        "X-Forwarded-For": request.client, **request.headers}))
    assert status in (200, 403)
    return status == 403


def compare(seed, folder, tally):
    site = Site(seed, loopback.ADDRESS, folder / "app.sock")
    # The backend's server would inherit a limit from http, but it returns before any.
    text = loopback.nginx_text(
        folder, "add_header X-Limit $limit_req_status always;\n" + site.text)
    imported = loopback.import_nginx(text)
    text, config = keep_only_exact(text, imported)
    tally["sites"] += 1
    tally["exact rules"] += len(config["rules"])
    with contextlib.ExitStack() as cleanup:
        loopback.start_nginx(cleanup, folder, text)
        path = loopback.start_headgate(cleanup, folder, config) if config["rules"] else None
        for number in range(REQUESTS_PER_SITE):
            request = site.request()
            refused = nginx_refuses(request)
            assert refused == (path is not None and headgate_refuses(path, request)), (
                f"seed {seed}, request {number}: nginx {'refuses' if refused else 'admits'} "
                f"{request}\n{text}\n{imported}")
            tally["refused" if refused else "admitted"] += 1


def test_exact_rules_decide_as_nginx_does():
    first, last = map(int, os.environ.get("HEADGATE_IMPORT_SEEDS", "1-40").split("-"))
    tally = collections.Counter()
    with short_folder() as folder:
        for name in FILES:
            (folder / "www" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "www" / name).write_text("text")
        for seed in range(first, last + 1):
            compare(seed, folder, tally)
    print(dict(tally))
    # Grading everything approximate would pass the comparison, but not this.
    assert tally["exact rules"] >= tally["sites"] / 2
    assert tally["refused"] >= tally["admitted"] / 10
