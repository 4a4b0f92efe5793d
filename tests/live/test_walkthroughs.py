"""docs/getting-started.md and then docs/recipes.md, followed as a reader would follow them.

A `yaml` block is saved under the name in its first line, and a `sh` block is run. So is each
command of a `console` block, which must print what the page shows, with "..." for any text.
"""

import doctest
import re

import pytest

from lab.installed_host import InstalledHost
from pages import DOCS, blocks

SITE = """
server {
  listen 80;
  location / { return 200; }
  location = /login { return 401; }
}
"""


def access_log():
    """An hour in which 200 visitors search up to eight times, and a scraper once a second."""
    requests = [(visitor * 17 + 5 * n, f"198.51.100.{visitor + 1}")
                for visitor in range(200) for n in range(1 + visitor % 8)]
    requests += [(second, "203.0.113.7") for second in range(1200, 1500)]
    return "".join(
        f'{client} - - [05/Jan/2026:09:{second // 60:02}:{second % 60:02} +0000] '
        '"GET /search?q=a HTTP/1.1" 200 512 "-" "Mozilla/5.0"\n'
        for second, client in sorted(requests))


@pytest.fixture
def host(new_lab, cleanup):
    """It has a site on nginx, the site's log, and a Redis."""
    host = InstalledHost(new_lab(nginx=None), cleanup)
    host.save("/etc/nginx/sites-enabled/site", SITE)
    host.save("/var/log/nginx/access.log", access_log())
    host.shell("echo 127.0.0.1 redis.internal >>/etc/hosts\n"
               "redis-server --daemonize yes --dir /var/lib --appendonly yes\n"
               "until redis-cli ping; do sleep 0.02; done")
    return host


def patient(config):
    """A loaded machine must not look like an outage of Redis."""
    return config.replace("redis: {", "redis: {timeout: 20s, ")


def exchanges(text):
    """Each command of a console block, with the output that follows it."""
    return re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", text, re.MULTILINE)


def follow(host, block):
    if block.language == "yaml":
        host.save(re.match(r"# (/\S+)\n", block.text)[1], patient(block.text))
    elif block.language == "sh":
        host.shell(block.text)
    else:
        assert block.language == "console" and exchanges(block.text), block.place
        for command, shown in exchanges(block.text):
            printed = host.shell(command)
            assert doctest.OutputChecker().check_output(
                shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
            ), f"{block.place}: {command}printed:\n{printed}"


def test_the_pages_work_as_written(host):
    for page in ("getting-started.md", "recipes.md"):
        steps = blocks(DOCS / page)
        assert {block.language for block in steps} >= {"yaml", "console"}
        for block in steps:
            follow(host, block)
