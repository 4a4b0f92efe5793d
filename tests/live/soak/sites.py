"""One appliance of the soak with its clients and its nginx, and a reading of all three."""

import dataclasses
import random
import re

from lab import Lab, wait_until

from .traffic import HABITS, SIZES, Visitor, digest

RATE = 5  # A second, for all clients of a limited rule together.
BURST = 5
LOSS_PERCENT = 0.5  # Each way, before the appliance and again after it.
WORKERS = 2

# SSI finds nothing to do in random bytes, but makes nginx send them in chunks.
_NGINX_SERVER = """
  keepalive_timeout 1h; keepalive_time 100h; client_body_timeout 5m; send_timeout 5m;
  location ~ ^/\\w+/whole/ { rewrite /whole/(.*) /files/$1; }
  location ~ ^/\\w+/chunked/ { ssi on; ssi_types *; rewrite /(\\d+)$ /files/$1 break; }
"""


@dataclasses.dataclass
class Reading:
    """Taken while the clients rest. The lists are of the time since the last one."""
    stats: dict
    resident_kib: int
    exchanges: list
    served: list  # The numbers of the requests that nginx logged as done.


def settings(folder, redis, reloads):
    """Each reload changes a limit, and puts another rule in front of the lasting ones."""
    shared = {"key": "all", "limit": f"{RATE}/s", "burst": BURST}
    return {
        "redis": {"url": redis.url},
        # Full by the second round. Until it is, each new shared key takes some memory.
        "tables": {"keys": 2048},
        "decision_log": str(folder / "decisions.jsonl"),
        "state_dir": str(folder / "state"),
        "rules": [
            {"name": f"passing-{reloads}", "limit": "100000/s", "key": "path",
             "match": {"path_regex": "^/open/"}},
            {"name": "wide", "limit": f"{100000 + reloads}/s"},
            {"name": "tls", "count": "handshakes", "limit": "1000/s"},
            {"name": "open", "count": "open_connections", "limit": 1000},
            {"name": "smooth", "match": {"path": "/smooth/*"}, "algorithm": "leaky_bucket",
             "limit": "20/s", "scope": "local"},
            *({"name": scope, "match": {"path": f"/{scope}/*"}, "scope": scope, **shared}
              for scope in ("global", "exact"))]}


class Site:
    def __init__(self, cleanup, name, redis, gate, changes_streams):
        self.name, self.changes_streams = name, changes_streams
        self._redis = redis
        self._reloads = self._lines_read = 0
        self.exchanges, self.connections, self.digests = [], [], {}
        self.lab = Lab(cleanup, queues=2, nginx={"tls": True, "server": _NGINX_SERVER})
        for size in SIZES:
            content = random.Random(size).randbytes(size)
            self.lab.nginx.add_file(str(size), content)
            self.digests[size] = digest(content)
        self.appliance = self.lab.start(self._config(), workers=WORKERS)
        self.wait_for_redis()
        self.lab.lose(LOSS_PERCENT)
        for end in (self.lab.client_side, self.lab.backend_side):
            _lose_before_the_appliance(end)
        self.visitors = [Visitor(self, habit, gate, f"{name} {habit}") for habit in HABITS]
        for visitor in self.visitors:
            visitor.start()

    def _config(self):
        return {**settings(self.lab.folder, self._redis, self._reloads),
                "response": dict.fromkeys(("on_allowed", "keep_alive"), self.changes_streams)}

    def reload(self):
        self._reloads += 1
        self.appliance.reload(self._config())

    def wait_for_redis(self):
        self.appliance.wait_for_stats(lambda stats: stats["redis"]["connected"], "Redis", 30)

    def lost_before_the_appliance(self):
        tables = (end.run("nft", "list", "table", "netdev", "astray").stdout
                  for end in (self.lab.client_side, self.lab.backend_side))
        return sum(int(re.search(r"packets (\d+)", table)[1]) for table in tables)

    def read(self):
        assert all(visitor.is_alive() for visitor in self.visitors), "a client has crashed"
        # Segments that were sent twice may still be held, for 10 s at most.
        stats = wait_until(lambda: (now := self.appliance.stats())["held_frames"] == 0 and now,
                           "the held frames leaving", 20)
        lines = self.lab.nginx.requests()[self._lines_read:]
        self._lines_read += len(lines)
        exchanges, self.exchanges = self.exchanges, []
        # What is left of a refused head that came in pieces is logged as a 400.
        served = [int(line["target"].split("?")[1]) for line in lines if line["status"] < 400]
        return Reading(stats, self.appliance.process.resident_kib(), exchanges, served)


def _lose_before_the_appliance(end):
    """A sender is told of a plain drop and makes no hole, so the frames are sent astray instead."""
    end.run("nft", "-f", "-", input=f"""
        table netdev astray {{
          chain leaving {{
            type filter hook egress device eth0 priority 0
            meta l4proto tcp numgen random mod 10000 < {LOSS_PERCENT * 100:.0f} counter fwd to lo
          }}
        }}""")
