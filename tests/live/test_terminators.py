"""nginx, HAProxy and Caddy, each from its recipe in config/, ask Headgate about HTTPS requests."""

import concurrent.futures
import json
import signal
import socket
import time

import grpc
import pytest

from lab import BACKEND, CLIENTS, wait_until
from lab.terminators import PROTOCOLS, TERMINATORS, Site

SEE_RESPONSES = ["module", "haproxy"]


@pytest.fixture
def host(new_lab):
    lab = new_lab(nginx=None)
    lab.bridge()
    return lab


@pytest.fixture
def new_site(host, cleanup):
    return lambda kind, config, edits=None: Site(host, cleanup, kind, config, edits)


def open_requests(site):
    return site.headgate.stats()["decide"]["open"]


@pytest.mark.parametrize("kind", TERMINATORS)
def test_a_recipe_limits_delays_and_logs(new_site, host, kind):
    log = host.folder / "decisions.log"
    site = new_site(kind, f"""
      response: {{on_allowed: true}}
      decision_log: {log}
      rules:
        - {{name: api, match: {{host: {BACKEND}, path: /api/*, port: 443}}, limit: 3/h}}
        - {{name: keyed, match: {{path: /keyed}}, key: bearer, missing_key: refuse, limit: 1/h}}
        - {{name: trial, match: {{path: /trial}}, limit: 1/h, dry_run: true}}
        - {{name: cut, match: {{path: /cut}}, limit: 1/h, action: reset}}
        - {{name: slow, match: {{path: /slow}}, limit: 4/s, algorithm: leaky_bucket}}""")
    answers = [site.get("/api/a", "--http1.1"), site.get("/api/b?refuse=200", "-d", "body"),
               site.get("/api/c"), site.get("/api/d?refuse=403"), site.get("/api/e", "--http1.1")]
    assert [(a.status, a.version, a.headers["ratelimit-remaining"]) for a in answers] == [
        (200, "HTTP/1.1", "2"), (200, "HTTP/2", "1"), (200, "HTTP/2", "0"), (429, "HTTP/2", "0"),
        (429, "HTTP/1.1", "0")]
    assert answers[0].body == "ok"
    assert site.app.paths == ["/api/a", "/api/b?refuse=200", "/api/c"]
    assert answers[3].headers["content-type"] == "application/json"
    assert json.loads(answers[3].body)["error"] == "rate_limit_exceeded"
    assert 1100 < int(answers[3].headers["retry-after"]) <= 1200
    assert site.get("/api/a", source=CLIENTS[1]).status == 200
    stats = site.headgate.stats()
    assert stats["requests_by_way"][PROTOCOLS[kind]] == stats["requests"] == {
        "seen": 6, "allowed": 4, "delayed": 0, "refused": 2}
    wait_until(lambda: log.read_text().count("\n") == 2, "two records")
    record = json.loads(log.read_text().splitlines()[0])
    assert (record["client"], record["rule"]) == (CLIENTS[0], "api")

    keyless = site.get("/keyed")
    assert (keyless.status, keyless.headers["www-authenticate"]) == (401, "Bearer")
    assert site.statuses(2, "/trial") == [200, 200]
    assert site.headgate.stats()["rules"]["trial"]["refused"] == 1
    assert site.statuses(2, "/cut") == [200, 429 if kind == "caddy" else 0]

    began = time.monotonic()
    curls = [site.begin("/slow") for _ in range(3)]
    assert [site.finish(curl).status for curl in curls] == [200] * 3
    assert time.monotonic() - began >= 0.5

    # Nothing that a client says of itself gets it a new allowance, or another rule.
    forged = ["X-Forwarded-For: 192.0.2.1", "X-Forwarded-For: 192.0.2.2, junk", "X-Real-IP: ::2",
              "Forwarded: for=192.0.2.3", "X-Forwarded-Uri: /", "X-Forwarded-Port: 80",
              "X-Forwarded-Host: a b", "X-Forwarded-Method: x y", "X-Forwarded-Proto: http"]
    hop_by_hop = "Connection: X-Forwarded-For, X-Forwarded-Uri, X-Forwarded-Port"
    assert site.get("/api/f", headers=forged).status == 429
    assert site.get("/api/f", "--http1.1", headers=[*forged, hop_by_hop]).status == 429
    assert site.get("/", "--http1.1", "--request-target", f"https://{BACKEND}/api/f").status == 429
    assert site.get("/x/../%61pi/f", "--path-as-is").status == 429
    assert site.get("/api/f", "--http1.1", headers=[f"Host: {BACKEND}:80"]).status == 429
    with site.connect() as broken:  # It must not be taken for a failure of Headgate's.
        broken.sendall(b"GET /check HTTP/1.1\r\nHost: a\r\n"
                       b"Transfer-Encoding: chunked\r\n\r\nzz\r\n")
        broken.recv(1)
    assert site.get("/api/f").status == 429
    for size in (3700, 3780, 7900, 20000):  # Around each terminator's largest head.
        large = [f"X-Large-{n}: {'x' * size}" for n in range(4)]
        assert site.get("/api/f", "--http1.1", headers=large).status in (0, 400, 429, 431)
    assert not [path for path in site.app.paths if "pi/f" in path]


@pytest.mark.parametrize("kind", TERMINATORS)
def test_plans_and_exact_limits_come_from_redis(new_site, redis, kind):
    site = new_site(kind, f"""
      redis: {{url: "{redis.url}", timeout: 5s}}
      plans: {{from: "header:X-Plan", limits: {{free: 1/h, paid: 3/h}}, default: free}}
      rules: [{{name: r, key: "header:X-Key", limit: plan, scope: exact}}]""")
    site.headgate.ctl("plan", "set", "alice", "paid")
    curls = [site.begin(headers=["X-Key: alice"]) for _ in range(5)]
    assert sorted(site.finish(curl).status for curl in curls) == [200, 200, 200, 429, 429]
    assert site.headgate.stats()["redis"]["exact_calls"] >= 3
    assert site.statuses(2, headers=["X-Key: bob", "X-Plan: paid"]) == [200, 429]


@pytest.mark.parametrize("kind", SEE_RESPONSES)
def test_responses_settle_charges_and_ends_free_places(new_site, kind):
    site = new_site(kind, """
      decide: {threads: 2}
      rules:
        - {name: auth, match: {path: /status/*}, charge_on_status: [401], reserve: true, limit: 2/h}
        - {name: tokens, match: {path: /cost/*}, cost_header: X-Cost, limit: 100/h}
        - {name: busy, match: {path: /hold*}, count: in_flight, limit: 2}""")

    def settled(path):
        status = site.get(path).status
        wait_until(lambda: open_requests(site) == 0, "the request's end")
        return status

    assert [settled(f"/status/{n}") for n in (200, 200, 401, 200, 401, 200)] == [
        200, 200, 401, 200, 401, 429]
    assert [settled("/cost/60") for _ in range(3)] == [200, 200, 429]

    def hold(count):
        before = len(site.app.paths)
        curls = [site.begin("/hold", "--http1.1") for _ in range(count)]
        wait_until(lambda: len(site.app.paths) == before + count, "the held requests")
        return curls

    held = hold(2)  # Their responses have begun, but have not ended.
    assert site.get("/hold").status == 429
    held[0].kill()
    site.app.release.set()
    assert [site.finish(curl).status for curl in held][1] == 200
    wait_until(lambda: open_requests(site) == 0, "both ends")

    site.app.release.clear()
    held = hold(2)
    site.process.stop() if kind == "module" else site.process.kill()
    wait_until(lambda: open_requests(site) == 0, "the end of a lost terminator's requests")
    site.app.release.set()
    site.start_terminator()
    assert site.get("/hold").status == 200
    for curl in held:
        site.finish(curl)


def test_a_reload_of_haproxy_leaves_no_request_in_flight(new_site):
    site = new_site("haproxy", "rules: [{name: r, count: in_flight, limit: 1}]")
    held = site.begin("/hold")
    wait_until(lambda: site.app.paths, "the held request")
    old = site.process
    site.start_terminator()
    site.headgate.wait_for_stats(lambda stats: stats["decide"]["connections"] >= 3, "the new log")
    old.signal(signal.SIGUSR1)
    site.app.release.set()
    assert site.finish(held).body == "ok"
    old.wait()
    wait_until(lambda: open_requests(site) == 0, "the old process's request to end")
    assert site.get().status == 200


@pytest.mark.parametrize("kind", TERMINATORS)
def test_a_grpc_client_is_told_that_it_is_over_its_limit(new_site, host, cleanup, kind):
    # The client's own threads are in no namespace, so it comes by a unix socket or a relay to one.
    path = host.folder / "front.sock"
    site = new_site(kind, "rules: [{name: r, limit: 2/h}]")
    host.spawn(host.client_side, "socat", f"UNIX-LISTEN:{path},fork", f"TCP:{BACKEND}:443")
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(
        "example.Greeter", {"Greet": grpc.unary_unary_rpc_method_handler(lambda name, _: name)})])
    server.add_insecure_port(f"unix:{site.folder}/grpc.sock")
    server.start()
    cleanup.callback(server.stop, 0)
    wait_until(path.exists, "the relay")

    trust = grpc.ssl_channel_credentials((site.folder / "tls.pem").read_bytes())
    options = [("grpc.ssl_target_name_override", "lab"), ("grpc.enable_http_proxy", 0)]
    channel = cleanup.enter_context(grpc.secure_channel(f"unix:{path}", trust, options))
    greet = channel.unary_unary("/example.Greeter/Greet")
    assert [greet(b"hello", timeout=30, wait_for_ready=True) for _ in range(2)] == [b"hello"] * 2
    with pytest.raises(grpc.RpcError) as refusal:
        greet(b"hello", timeout=30)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


QUICK = {"module": {"headgate_timeout 100ms": "headgate_timeout 200ms"},
         "auth_request": {"proxy_read_timeout 6s": "proxy_read_timeout 200ms"},
         "haproxy": {"timeout processing 600ms": "timeout processing 200ms",
                     "timeout hello 500ms": "timeout hello 200ms"},
         "caddy": {"response_header_timeout 6s": "response_header_timeout 200ms"}}
REFUSING = {"module": {"on_failure allow": "on_failure refuse"},
            "auth_request": {"error_page 502 504 = @headgate_failed;": ""},
            "haproxy": {"# http-request deny": "http-request deny"},
            "caddy": {"respond 200": "respond 503"}}


@pytest.mark.parametrize("refuses", [False, True], ids=["allow", "refuse"])
@pytest.mark.parametrize("kind", TERMINATORS)
def test_a_terminator_follows_its_failure_setting_and_recovers(new_site, host, kind, refuses):
    site = new_site(kind, """
      rules:
        - {name: never, match: {path: /never}, key: bearer, missing_key: refuse, limit: 1/h}
        - {name: load, match: {path: /load}, count: in_flight, limit: 1000}""",
                    {**QUICK[kind], **(REFUSING[kind] if refuses else {})})
    on_failure = 200 if not refuses else 500 if kind == "auth_request" else 503
    load = host.spawn(host.client_side, "h2load", "-D", "120", "-c", "2", "-m", "4", "--rps", "40",
                      f"https://{BACKEND}/load")

    def recovers():
        wait_until(lambda: site.get("/never").status == 401, "a verdict", timeout=30)
        before = site.headgate.stats()["rules"]["load"]["matched"]
        site.headgate.wait_for_stats(lambda stats: stats["rules"]["load"]["matched"] > before,
                                     "the load to be asked about")

    recovers()
    site.headgate.process.signal(signal.SIGSTOP)
    wait_until(lambda: site.get("/never", "-d", "body").status == on_failure, "the freeze")
    assert site.get("/never").status == on_failure
    site.headgate.process.signal(signal.SIGCONT)
    recovers()
    if not refuses:
        load.signal(signal.SIGSTOP)
        wait_until(lambda: open_requests(site) == 0, "every place to be free", timeout=30)
        load.signal(signal.SIGCONT)
    site.headgate.kill()
    assert site.statuses(2, "/never") == [on_failure] * 2
    site.headgate.start()
    recovers()


@pytest.mark.parametrize("kind", ["module", "auth_request"])
def test_nginx_asks_once_whatever_its_redirects_and_subrequests(new_site, kind):
    site = new_site(kind, "{response: {on_allowed: true}, rules: [{name: r, limit: 3/h}]}", {
        "location /example.Greeter/ {": """
            location /files/ { root /run/app; try_files $uri @app; }
            location /missing/ { root /run/app; log_not_found off; error_page 404 = /files/x; }
            location /mirrored { mirror /files/b; proxy_pass http://app; }
            location /forbidden { deny all; }
            location @app { proxy_pass http://app; }
            location /example.Greeter/ {"""})
    answers = [site.get(path) for path in ("/files/a", "/missing/a", "/mirrored", "/files/a")]
    assert [(answer.status, answer.headers["ratelimit-remaining"]) for answer in answers] == [
        (200, "2"), (200, "1"), (200, "0"), (429, "0")]
    assert site.get("/forbidden", source=CLIENTS[1]).status == 403


def test_the_module_logs_verdicts_and_survives_reloads(new_site, host):
    site = new_site("module", """
      rules:
        - {name: r, limit: 2/h, except: {path: /slow}}
        - {name: slow, match: {path: /slow}, limit: 1/s, algorithm: leaky_bucket, queue: 5}""", {
        "headgate_timeout 100ms;": """headgate_timeout 900ms;
            location /fixed { return 200; }
            location /free { headgate off; return 200; }"""})
    assert site.statuses(3, "/fixed") == [200, 200, 429]
    assert site.get("/free").status == 200
    curls = [site.begin("/slow") for _ in range(3)]  # The last waits longer than the time-out.
    site.headgate.wait_for_stats(lambda stats: stats["rules"]["slow"]["matched"] == 3, "the calls")
    site.process.signal(signal.SIGHUP)
    site.headgate.ctl("reload")
    assert [site.finish(curl).status for curl in curls] == [200] * 3
    assert site.get("/fixed").status == 429
    site.headgate.wait_for_stats(lambda stats: stats["decide"]["connections"] == 1,
                                 "the old workers to leave")

    def verdicts():
        lines = (site.folder / "site.log").read_text().splitlines()
        return [line.rsplit('" ', 1)[1] for line in lines if "GET" in line]

    wait_until(lambda: len(verdicts()) == 8, "the access log")
    assert verdicts()[:4] == ["200 allowed -", "200 allowed -", "429 refused r", "200 - -"]
    assert "200 delayed slow" in verdicts() and "200 failed -" not in verdicts()
    assert "[alert]" not in site.process.log()


def test_clients_that_leave_the_module_early_hold_no_place(new_site):
    site = new_site("module", """
      rules:
        - {name: busy, count: in_flight, limit: 9}
        - {name: slow, limit: 1/min, algorithm: leaky_bucket, queue: 9, max_delay: 9min}""")
    assert site.get().status == 200
    delayed = [site.begin("/", version) for version in ("--http1.1", "--http2")]
    site.headgate.wait_for_stats(lambda stats: stats["requests"]["delayed"] == 2, "the delays")
    site.headgate.process.signal(signal.SIGSTOP)
    unanswered = site.connect()
    unanswered.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    unanswered.shutdown(socket.SHUT_WR)
    for curl in delayed:
        curl.kill()
        site.finish(curl)
    site.headgate.process.signal(signal.SIGCONT)
    site.headgate.wait_for_stats(
        lambda stats: (stats["requests"]["delayed"], stats["decide"]["open"]) == (3, 0), "the ends")
    unanswered.close()
    assert site.app.paths == ["/"]
    assert "[alert]" not in site.process.log()


def test_the_wire_and_a_terminator_on_another_host_draw_on_one_limit(new_site, new_lab, redis):
    config = f"""
      redis: {{url: "{redis.url}", timeout: 5s}}
      rules: [{{name: r, limit: 4/h, scope: exact}}]"""
    site = new_site("module", config)
    wire = new_lab()
    appliance = wire.start(config)
    assert site.statuses(1) + wire.client.statuses(2) + site.statuses(2) == [200] * 4 + [429]
    assert wire.client.statuses(1) == [429]
    assert appliance.stats()["requests_by_way"]["wire"]["seen"] == 3


def test_a_guard_drops_a_banned_client_only_while_headgate_runs(new_site, host):
    site = new_site("module", """
      ports: {guard: [eth0]}
      rules: [{name: r, limit: 1/h, ban: {after: 2, within: 1min, for: 1h}}]""")

    def shakes_hands(source, timeout):
        try:
            site.connect(source, timeout).close()
        except TimeoutError:
            return False
        return True

    assert site.statuses(2) == [200, 429]
    site.get("/", "--max-time", "0.5")  # The ban may come before its last acknowledgements.
    wait_until(lambda: not shakes_hands(CLIENTS[0], 0.2), "the ban")
    assert site.headgate.stats()["xdp_drops"]["banned"] > 0
    assert site.get(source=CLIENTS[1]).status == 200
    assert "PROMISC" not in host.backend_side.run("ip", "link", "show", "eth0").stdout

    site.headgate.process.signal(signal.SIGSTOP)
    wait_until(lambda: shakes_hands(CLIENTS[0], 0.2), "a frozen guard to let go", timeout=30)
    site.headgate.kill()
    wait_until(lambda: "xdp" not in host.backend_side.run("ip", "link", "show", "eth0").stdout,
               "the filter to go with its process")
