"""The cases, their rows and their targets."""

from . import fleet_api, kernel_ports, memif, memory, peers, portless, restart
from .access_lists import ACCESS_LISTS
from .fleet import with_redis
from .loads import BROWSER_REQUEST, MILLION, SMALLEST_FRAMES, Config, Load, services, two_rules
from .quiet_clients import CLIENTS, QUIET_CLIENTS
from .row import Comparison, Row, Target
from .terminators import TERMINATORS
from .trial import Trial

_FEW = memif.headgate("keepalive-few", Load(), two_rules())


def _rate(label: str, trial: Trial, comparison: Comparison | None = None,
          target: Target | None = None) -> Row:
    return Row(label, trial.highest(), "/s", comparison, target)


def _of(trial: Trial, words: str) -> Comparison:
    return Comparison("ratio", trial.highest(), words)


def _beside_testpmd(name: str, label: str, load: Load, config: Config,
                    share: float | None = None, beside_nginx: bool = False) -> list[Row]:
    ours = memif.headgate(name, load, config)
    rows = [_rate(label, ours, _of(memif.testpmd(name, load), "of testpmd"),
                  Target("≥", share) if share else None)]
    if beside_nginx:
        rows.append(_rate(label, ours, _of(peers.NGINX, "× nginx")))
    return rows


def _variant(label: str, name: str, load: Load, config: Config,
             target: Target | None = None) -> Row:
    return _rate(label, memif.headgate(name, load, config), _of(_FEW, "of keepalive-few"), target)


def _fleet_api() -> list[Row]:
    label = "65,536 API keys with plans in Redis, two global rules, a proxy"
    ours = fleet_api.BY_API_KEY
    return [_rate(label, ours, _of(fleet_api.TESTPMD, "of testpmd"), Target("≥", 0.4)),
            _rate(label, ours, _of(peers.NGINX, "× nginx")),
            _rate(f"keyed by an {fleet_api.TOKEN_BYTES}-byte token, two limits in the plan",
                  fleet_api.BY_TOKEN, _of(ours, "of fleet-api"), Target("≥", 0.6))]


def _algorithms() -> list[Row]:
    # A log takes at most 10,000. A leaky bucket must be fast enough to hold nothing back.
    limits = {"leaky_bucket": "1000000/s", "fixed_window": "100000/s",
              "sliding_log": "10000/100ms", "sliding_window": "100000/s"}
    return [_rate("token_bucket", _FEW),
            *(_variant(name, name, Load(), two_rules(algorithm=name, limit=limit))
              for name, limit in limits.items())]


def _rules() -> list[Row]:
    few, many = (memif.headgate(f"{count}-rules", *services(count)) for count in (2, 1000))
    return [_rate("1,000 rules on 100 hosts, all in use", many,
                  Comparison("cost", few.highest(), "× the cost of 2 rules"), Target("≤", 1.5))]


def _global() -> list[Row]:
    load, config = Load(keys=16), two_rules(limit="10000000/s")
    local = memif.headgate("local", load, config)
    return [_rate("global scope, 16 hot keys", with_redis("global", load, config),
                  Comparison("cost", local.highest(), "× the cost of local"), Target("≤", 1.05)),
            _rate("global scope, 1,024 keys", with_redis("global-1024", Load(), two_rules(), 3),
                  Comparison("cost", _FEW.highest(), "× the cost of local"))]


def _redis() -> list[Row]:
    hot = with_redis("hot-key", Load(keys=1, rate=1e6, seconds=2), two_rules(limit="2000000/s"), 2)
    crowd = with_redis("crowd", Load(connections=1 << 14, keys=1 << 14, rate=5e5, seconds=4),
                       two_rules(limit="10000/day"), 3)
    return [Row("Redis calls for one key at 1,000,000/s", hot.lowest("calls_per_1000"),
                " per 1,000 requests", target=Target("≤", 1)),
            Row("keys reconciled by one Redis core", crowd.highest("keys_per_second"), "/s",
                target=Target("≥", 250_000))]


def _workers() -> list[Row]:
    def row(label: str, keys: str) -> Row:
        one, two = (portless.WORKERS.highest(f"engine/workers/{keys}/threads:{count}/per_second")
                    for count in (1, 2))
        return Row(label, two, "/s", Comparison("ratio", one, "× one worker"), Target("≥", 1.8))

    return [row("two workers in memory", "many_keys"), row("two workers, one key", "one_key")]


def _latency() -> list[Row]:
    ours, bare = memif.at_half_load(_FEW, Load(), two_rules())
    return [Row(f"{label} round trip at half load", ours.lowest(figure), " µs",
                Comparison("excess", bare.lowest(figure), "µs beyond testpmd", 100), target)
            for label, figure, target in (("median", "p50_us", None),
                                          ("p99", "p99_us", Target("<", 20)))]


def _memory(entries: int) -> list[Row]:
    trial = memory.tables_of(entries)
    return [Row(f"each of {entries:,} idle connections", trial.lowest("connection"), " bytes",
                target=Target("≤", 128)),
            Row(f"each of {entries:,} keys", trial.lowest("key"), " bytes", target=Target("≤", 64)),
            Row("the process, less packet buffers", trial.lowest("total_mib"), " MiB")]


def _stages() -> list[Row]:
    labels = {
        "frame/parse_and_hash": "parse a frame and hash its connection",
        "frame/checksum": "check a request's checksums",
        "connection/few": "find the connection among 1,024",
        "connection/many": "find it among 1,048,576",
        **{f"scan/{message}/{form}": f"scan {words}, {form}"
           for message, words in (("api_request", "the 150-byte request"),
                                  ("browser_request", "a browser's request"),
                                  ("tiny_response", "the response"))
           for form in ("portable", "avx2", "avx512")},
        "decide_requests/2_rules": "match, key and bucket, 2 rules",
        "decide_requests/1000_rules_by_host": "match, key and bucket, 1,000 rules",
        "bucket/token_bucket/few": "the bucket alone, among 1,024",
        "bucket/token_bucket/many": "the bucket alone, among 1,048,576",
        "engine/make_frames": "make two frames, which the next four include",
        "engine/fleet_api": "the whole engine, fleet-api",
        "engine/keepalive_few": "the whole engine, keepalive-few",
        "engine/keepalive_many": "the whole engine, keepalive-many",
        "engine/flood": "the whole engine, flood",
    }
    return [Row(label, portless.STAGES.lowest(name), " cycles") for name, label in labels.items()]


CASES: dict[str, list[Row]] = {
    "fleet-api": _fleet_api(),
    "keepalive-few": _beside_testpmd(
        "keepalive-few", "1,024 connections and keys, a local rule", Load(), two_rules(), 0.7,
        beside_nginx=True),
    "keepalive-many": _beside_testpmd(
        "keepalive-many", "1,048,576 connections and keys",
        # Longer, so that each connection has several turns.
        Load(connections=MILLION, keys=MILLION, seconds=4), two_rules(), 0.6, beside_nginx=True),
    "flood": _beside_testpmd(
        "flood", "a connection for each request, refused", Load(flood=True, keys=1),
        two_rules(limit="10/min"), 0.65, beside_nginx=True),
    "peers": [_rate("nginx limit_req", peers.NGINX), _rate("HAProxy stick table", peers.HAPROXY),
              _rate("a Redis script for each request", peers.REDIS)],
    "uninspected": _beside_testpmd(
        "uninspected", "pairs of 64-byte frames", SMALLEST_FRAMES, two_rules(), 0.95),
    "browser": _beside_testpmd(
        "browser", f"{len(BROWSER_REQUEST)}-byte request, keyed by cookie",
        Load(requests=(BROWSER_REQUEST,)), two_rules(key="cookie:session")),
    "ipv6": [_variant("IPv6", "ipv6", Load(ipv6=True), two_rules())],
    "algorithms": _algorithms(),
    "quota-headers": [_variant("quota headers on every response", "quota-headers",
                               Load(follow=True),
                               {**two_rules(), "response": {"on_allowed": True}},
                               Target("≥", 0.7))],
    "rules": _rules(),
    "global": _global(),
    "quiet": [Row(f"Redis key updates for {CLIENTS:,} clients at 1/s, under 1000/min",
                  QUIET_CLIENTS.lowest("updates_per_second"), "/s", target=Target("≤", 5000))],
    "workers": _workers(),
    "latency": _latency(),
    "memory": _memory(1_000_000),
    "memory-x10": _memory(10_000_000),
    "memory-shared": [Row("each shared key with a cached plan",
                          memory.shared_keys(1 << 17).lowest("key"), " bytes",
                          target=Target("≤", 160))],
    "restart": restart.rows(1_000_000),
    "access-lists": ACCESS_LISTS,
    "idle": [Row("start-up on AF_XDP, default tables", kernel_ports.AT_REST.lowest("startup_s"),
                 " s", target=Target("<", 2)),
             Row("CPU without traffic", kernel_ports.AT_REST.lowest("idle_percent"),
                 "% of a core", target=Target("<", 5))],
    "wrk": [_rate("wrk to nginx over AF_XDP, allowed", kernel_ports.ALLOWED,
                  _of(kernel_ports.BRIDGED, "of a kernel bridge")),
            _rate("wrk over AF_XDP, refused, reconnecting", kernel_ports.REFUSED)],
    "terminators": TERMINATORS,
    "xdp": [Row(label, portless.XDP.lowest(figure), " ns") for figure, label in (
        ("banned_ns", "XDP drops a frame, among 1,000,000 bans"),
        ("denied_ns", "XDP drops a denied frame"), ("passed_ns", "XDP passes a frame"))],
    "replay": [_rate("combined lines", portless.REPLAY, target=Target("≥", 1_000_000)),
               _rate("JSON lines", portless.REPLAY_JSON, target=Target("≥", 500_000))],
    "redis": _redis(),
    "stages": _stages(),
}
