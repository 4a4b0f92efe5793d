"""The usual limiters at their best: refusing one key on open connections, over loopback.

Each figure is decisions per second of the limiter's own CPU time, so a slow client does no harm.
"""

import math
import re

from .programs import Command, Server, cpu_seconds, free_port, output_of
from .redis_server import Redis
from .trial import LOAD_CPU, TESTED_CPU, Sample, Setting, Trial, require

_NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log /dev/null emerg;
events {{}}
http {{
  access_log off; keepalive_requests 100000000; limit_req_status 429;
  limit_req_zone $http_x_api_key zone=api:10m rate=10r/m;
  server {{ listen 127.0.0.1:{port};
            location / {{ limit_req zone=api burst=9 nodelay; empty_gif; }} }}
}}
"""

_HAPROXY = """
global
  nbthread 1
  maxconn 1000
frontend api
  mode http
  timeout client 30s
  bind 127.0.0.1:{port}
  stick-table type string len 32 size 1m expire 1m store http_req_rate(1m)
  http-request track-sc0 req.hdr(x-api-key)
  http-request return status 429 if {{ sc_http_req_rate(0) gt 10 }}
  http-request return status 200
"""

# A token bucket of 10 a minute. It also counts what it admits, for the check.
_BUCKET = """
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local last = redis.call('HMGET', KEYS[1], 'tokens', 'at')
local tokens = math.min(10, (last[1] or 10) + (now - (last[2] or now)) / 6)
if tokens < 1 then return 0 end
redis.call('HSET', KEYS[1], 'tokens', tokens - 1, 'at', now)
redis.call('HINCRBY', KEYS[1], 'admitted', 1)
redis.call('EXPIRE', KEYS[1], 60)
return 1
"""


def _check_admitted(setting: Setting, admitted: int) -> None:
    require(10 <= admitted <= 11 + setting.seconds / 3, f"a limit of 10/min admitted {admitted}")


def _under_wrk(setting: Setting, command: Command, template: str) -> Sample:
    port = free_port()
    file = setting.folder / "peer.conf"
    file.write_text(template.format(folder=setting.folder, port=port))
    with Server([*command, file], setting.folder / f"{command[0]}.log", TESTED_CPU) as server:
        server.wait_for_port(port)
        before = cpu_seconds(server.pid)
        report = output_of(["wrk", "-t1", "-c64", f"-d{math.ceil(setting.seconds)}s",
                            "-H", "X-API-Key: aaaaaaaa", f"http://127.0.0.1:{port}/api/v1/items"],
                           LOAD_CPU)
        spent = cpu_seconds(server.pid) - before
    requests, refused = (sum(map(int, re.findall(pattern, report)))
                         for pattern in (r"(\d+) requests in", r"3xx responses: (\d+)"))
    _check_admitted(setting, requests - refused)
    return {"per_second": requests / spent}


def _redis_call_each(setting: Setting) -> Sample:
    calls = math.ceil(100_000 * setting.seconds)
    with Redis(setting, TESTED_CPU) as redis:
        script = redis.call("script", "load", _BUCKET)
        before = cpu_seconds(redis.pid)
        output_of(["redis-benchmark", "-p", redis.port, "-c", 64, "-n", calls, "-q",
                   "evalsha", script, 1, "key"], LOAD_CPU)
        spent = cpu_seconds(redis.pid) - before
        _check_admitted(setting, int(redis.call("hget", "key", "admitted") or 0))
    return {"per_second": calls / spent}


NGINX = Trial("nginx", lambda s: _under_wrk(s, ["nginx", "-e", "stderr", "-c"], _NGINX))
HAPROXY = Trial("haproxy", lambda s: _under_wrk(s, ["haproxy", "-db", "-f"], _HAPROXY))
REDIS = Trial("redis", _redis_call_each)
