"""Terminators that ask Headgate, beside their own limiters. Every request is admitted.

A terminator and Headgate share one CPU, and each rate is per second of their CPU time together.
"""

import contextlib
import json
import math
import re
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .programs import Server, cpu_seconds, free_port, on_cpu, output_of
from .row import Comparison, Row, Target
from .trial import HEADGATE, HEADGATECTL, LOAD_CPU, TESTED_CPU, Sample, Setting, Trial, require

MODULE = "ngx_http_headgate_module.so"

_RECIPES = Path(__file__).parents[3] / "config/haproxy"

_HEADGATE = """
decide:
  module: unix:{folder}/nginx.sock
  spoe: unix:{folder}/spoe.sock
  http: unix:{folder}/http.sock
control_socket: {folder}/control.sock
rules: [{{name: api, key: "header:X-API-Key", limit: 10000000/s}}]
"""

_NGINX = """
{modules}
daemon off; master_process off; pid {folder}/{name}.pid; error_log stderr;
events {{}}
http {{
  access_log off; keepalive_requests 100000000;
  limit_req_zone $http_x_api_key zone=api:10m rate=1000000r/s;
  upstream app {{ server unix:{folder}/app.sock; keepalive 64; keepalive_requests 100000000; }}
  server {{ {server} }}
}}
"""
_TLS = "listen 127.0.0.1:{port} ssl; ssl_certificate {pem}; ssl_certificate_key {pem};"
_LIMIT_REQ = "limit_req zone=api burst=1000000 nodelay;"
_ASK = "headgate unix:{folder}/nginx.sock; headgate_timeout 5s; headgate_on_failure refuse;"
_PROXY = 'proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";'

_STICK_TABLE = """
    stick-table type string len 32 size 1m expire 1m store http_req_rate(1s)
    http-request track-sc0 req.hdr(x-api-key)
    http-request return status 429 if { sc_http_req_rate(0) gt 10000000 }
    default_backend app

backend app"""

# Given the trial's setting, a port and a certificate, it writes a file and returns the command.
Terminator = Callable[[Setting, int, Path], list[object]]


@contextlib.contextmanager
def _headgate(setting: Setting) -> Iterator[Server]:
    file = setting.folder / "headgate.yaml"
    file.write_text(_HEADGATE.format(folder=setting.folder))
    with Server([setting.build / HEADGATE, "run", "-c", file], setting.folder / "headgate.log",
                TESTED_CPU) as server:
        server.wait_for_line("ready")
        yield server


def _allowed(setting: Setting) -> int:
    stats = output_of([setting.build / HEADGATECTL, "-s", setting.folder / "control.sock", "stats",
                       "--json"])
    return int(json.loads(stats)["requests"]["allowed"])


def _nginx_command(setting: Setting, name: str, server: str, modules: str = "") -> list[object]:
    file = setting.folder / f"{name}.conf"
    file.write_text(_NGINX.format(folder=setting.folder, name=name, server=server, modules=modules))
    return ["nginx", "-e", "stderr", "-c", file]


def _nginx(limiter: str, content: str) -> Terminator:
    def command(setting: Setting, port: int, pem: Path) -> list[object]:
        server = (f"{_TLS} location / {{{{ {limiter} {content} }}}}"
                  .format(port=port, pem=pem, folder=setting.folder))
        modules = f"load_module {(setting.build / MODULE).resolve()};" if limiter == _ASK else ""
        return _nginx_command(setting, "nginx", server, modules)

    return command


def _haproxy(change: Callable[[str], str]) -> Terminator:
    """The recipe in config/, as `change` leaves it."""
    def command(setting: Setting, port: int, pem: Path) -> list[object]:
        places = {"user haproxy": "nbthread 1", "group haproxy": "maxconn 1000",
                  ":443": f"127.0.0.1:{port}", "/etc/ssl/private/site.pem": pem,
                  "/etc/haproxy": _RECIPES, "/run/headgate": setting.folder,
                  "/run/app/http.sock": setting.folder / "app.sock"}
        text = change((_RECIPES / "haproxy.cfg").read_text())
        for old, new in places.items():
            text = text.replace(old, str(new))
        file = setting.folder / "haproxy.cfg"
        file.write_text(text)
        return ["haproxy", "-db", "-f", file]

    return command


def _with_stick_table(recipe: str) -> str:
    return re.sub(r"(?s)\n    # SPOE has no event.*?\nbackend app", _STICK_TABLE,
                  recipe.split("\nbackend headgate")[0])


def _without_log(recipe: str) -> str:
    return re.sub(r"(?s)    option httplog.*?bool\(true\)", "", recipe.split("\nring ")[0] + "\n")


def _under_wrk(setting: Setting, terminator: Terminator, asks: bool, connections: int) -> Sample:
    port, pem = free_port(), setting.folder / "site.pem"
    output_of(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", "/CN=bench", "-keyout", pem, "-out", pem])
    app = _nginx_command(setting, "app", f"listen unix:{setting.folder}/app.sock; return 200 ok;")
    with contextlib.ExitStack() as stack:
        stack.enter_context(Server(app, setting.folder / "app.log", LOAD_CPU))
        tested = [stack.enter_context(_headgate(setting))] if asks else []
        tested.append(stack.enter_context(Server(
            terminator(setting, port, pem), setting.folder / "terminator.log", TESTED_CPU)))
        tested[-1].wait_for_port(port)
        before = sum(cpu_seconds(server.pid) for server in tested)
        # Many connections run for longer, so that their TLS handshakes are a small part.
        seconds = math.ceil(setting.seconds * (1 if connections == 1 else 4))
        report = output_of(["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--latency",
                            "-H", "X-API-Key: aaaaaaaa",
                            f"https://127.0.0.1:{port}/api/v1/items"], LOAD_CPU)
        spent = sum(cpu_seconds(server.pid) for server in tested) - before
        requests = int(re.findall(r"(\d+) requests in", report)[0])
        require(requests > 0, "no request was answered in time")
        require("3xx responses" not in report, "some requests got an error")
        require(not asks or _allowed(setting) >= requests, "some requests were never asked about")
    median, unit = re.findall(r"50%\s+([\d.]+)(us|ms|s)", report)[0]
    return {"per_second": requests / spent,
            "median_us": float(median) * {"us": 1, "ms": 1e3, "s": 1e6}[unit]}


def _https(name: str, terminator: Terminator, asks: bool = False, connections: int = 64) -> Trial:
    return Trial(name, lambda setting: _under_wrk(setting, terminator, asks, connections),
                 (HEADGATE, HEADGATECTL, MODULE) if asks else ())


def _module_call(nth: int, fields: bytes) -> bytes:
    payload = (bytes(10) + b"\xff\xff\xc0\x00\x02\x01"
               b"GET /api/v1/items HTTP/1.1\r\nHost: api.example\r\n" + fields + b"\r\n")
    return struct.pack("!IBBHQ", len(payload), 1, 0, 443, nth) + payload


def _http_call(_: int, fields: bytes) -> bytes:
    return (b"GET /check HTTP/1.1\r\nHost: headgate\r\nX-Forwarded-Method: GET\r\n"
            b"X-Forwarded-Host: api.example\r\nX-Forwarded-Uri: /api/v1/items\r\n"
            b"X-Forwarded-For: 192.0.2.1\r\n" + fields + b"\r\n")


def _pipelined(setting: Setting, file: str, opening: bytes,
               call: Callable[[int, bytes], bytes]) -> Sample:
    """Calls about 10,000 keys on one connection, as fast as it takes them. By the wall clock."""
    keys = 10_000
    fields = b"User-Agent: client/1.0\r\nAccept: */*\r\nX-API-Key: %032d\r\n"
    batch = b"".join(call(nth, fields % nth) for nth in range(keys))
    with (_headgate(setting) as server, socket.socket(socket.AF_UNIX) as connection,
          on_cpu(LOAD_CPU)):
        connection.connect(str(setting.folder / file))

        def read_answers() -> None:
            while connection.recv(1 << 20):
                pass

        reader = threading.Thread(target=read_answers, daemon=True)
        reader.start()
        connection.sendall(opening)
        calls, began, before = 0, time.monotonic(), cpu_seconds(server.pid)
        while time.monotonic() < began + setting.seconds:
            connection.sendall(batch)
            calls += keys
        connection.shutdown(socket.SHUT_WR)
        reader.join(30)
        spent, busy = time.monotonic() - began, cpu_seconds(server.pid) - before
        require(_allowed(setting) == calls, "some calls were not admitted")
    return {"per_second": calls / spent, "per_cpu_second": calls / busy}


def _calls(name: str, file: str, opening: bytes, call: Callable[[int, bytes], bytes]) -> Trial:
    return Trial(name, lambda setting: _pipelined(setting, file, opening, call),
                 (HEADGATE, HEADGATECTL))


def _beside(label: str, ours: Trial, theirs: Trial, rival: str, target: Target | None) -> Row:
    return Row(label, ours.highest(), " requests/s",
               Comparison("ratio", theirs.highest(), f"of {rival}"), target)


def _lone(label: str, name: str, ours: Terminator, theirs: Terminator, rival: str) -> Row:
    return Row(label, _https(f"{name}-lone", ours, True, 1).lowest("median_us"), " µs", Comparison(
        "excess", _https(f"{name}-rival-lone", theirs, False, 1).lowest("median_us"),
        f"µs more than {rival}"))


def _at_rest(setting: Setting) -> Sample:
    with _headgate(setting) as server:
        time.sleep(1)
        before, began = cpu_seconds(server.pid), time.monotonic()
        time.sleep(4 * setting.seconds)
        return {"percent": 100 * (cpu_seconds(server.pid) - before) / (time.monotonic() - began)}


_STICK_TABLES = _https("haproxy-stick-table", _haproxy(_with_stick_table))

TERMINATORS = [
    _beside("nginx with the module, HTTPS to an app",
            _https("module-proxy", _nginx(_ASK, _PROXY), True),
            _https("limit-req-proxy", _nginx(_LIMIT_REQ, _PROXY)), "`limit_req`",
            Target("≥", 0.85)),
    _beside("the same, answering from memory",
            _https("module-static", _nginx(_ASK, "empty_gif;"), True),
            _https("limit-req-static", _nginx(_LIMIT_REQ, "empty_gif;")), "`limit_req`",
            Target("≥", 0.85)),
    _beside("HAProxy with SPOE, HTTPS to an app", _https("spoe", _haproxy(str), True),
            _STICK_TABLES, "stick tables", None),
    _beside("the same, without the log that reports ends",
            _https("spoe-no-log", _haproxy(_without_log), True), _STICK_TABLES, "stick tables",
            None),
    _lone("a lone request through the module, median", "module", _nginx(_ASK, _PROXY),
          _nginx(_LIMIT_REQ, _PROXY), "`limit_req`"),
    _lone("a lone request through SPOE, median", "spoe", _haproxy(str), _haproxy(_with_stick_table),
          "stick tables"),
    Row("one thread, pipelined calls as from the module",
        _calls("module-calls", "nginx.sock", b"HEADGATE\0\0\0\1", _module_call).highest(),
        " calls/s", target=Target("≥", 500_000)),
    Row("one thread, pipelined calls to `/check`",
        _calls("http-calls", "http.sock", b"", _http_call).highest(), " calls/s",
        target=Target("≥", 500_000)),
    Row("CPU without ports, while nobody asks",
        Trial("decide-at-rest", _at_rest, (HEADGATE,), most_rounds=2).lowest("percent"),
        "% of a core"),
]
