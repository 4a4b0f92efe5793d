"""Tokens that PyJWT makes: on the wire, through terminators and in replay."""

import base64
import concurrent.futures
import hmac
import http.server
import json
import ssl
import threading
import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from lab import CLIENTS, wait_until
from lab.appliance import binary
from lab.process import run
from lab.terminators import Site

SECRET = "a secret that is as long as its hash"
KEYS = {"RS256": rsa.generate_private_key(65537, 2048),
        "ES256": ec.generate_private_key(ec.SECP256R1()),
        "EdDSA": ed25519.Ed25519PrivateKey.generate()}
RULE = {"name": "api", "key": "jwt:tenant", "missing_key": "refuse", "limit": "2/h"}


def jwks(*algorithms):
    makers = jwt.algorithms.get_default_algorithms()
    return json.dumps({"keys": [
        {**json.loads(makers[name].to_jwk(KEYS[name].public_key())), "kid": name}
        for name in algorithms]})


def pem(algorithm):
    return KEYS[algorithm].public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def token(tenant, algorithm="HS256", key=None, **claims):
    claims = {"tenant": tenant, "iss": "https://id.example", "aud": "api",
              "exp": int(time.time()) + 3600, **claims}
    return jwt.encode(claims, key or {**KEYS, "HS256": SECRET}.get(algorithm), algorithm,
                      {"kid": algorithm})


def signed_with_the_public_key(tenant):
    """PyJWT refuses to make this one."""
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    payload = token(tenant).split(".")[1].encode()
    message = encoded(b'{"alg":"HS256","kid":"RS256"}') + b"." + payload
    return (message + b"." + encoded(hmac.digest(pem("RS256"), message, "sha256"))).decode()


def status(lab, text, **options):
    return lab.client.request("/", {"Authorization": f"Bearer {text}"}, **options).status


def test_each_algorithm_verifies_and_no_bad_token_does(lab):
    (lab.folder / "jwks.json").write_text(jwks(*KEYS))
    appliance = lab.start({"rules": [RULE], "jwt": {
        "keys": str(lab.folder / "jwks.json"), "secret": SECRET, "issuer": "https://id.example",
        "audience": "api"}})
    for algorithm in ["HS256", *KEYS]:
        refreshed = [token(algorithm, algorithm, jti=str(number)) for number in range(3)]
        assert [status(lab, text) for text in refreshed] == [200, 200, 429], algorithm

    good = token("ann", "RS256").split(".")
    bad = {"unsigned": token("ann", "none"),
           "expired": token("ann", "RS256", exp=int(time.time()) - 1),
           "not yet valid": token("ann", "RS256", nbf=int(time.time()) + 600),
           "for another audience": token("ann", "ES256", aud="billing"),
           "of another issuer": token("ann", "EdDSA", iss="https://other.example"),
           "algorithm swapped": signed_with_the_public_key("ann"),
           "by another key": token("ann", "ES256", ec.generate_private_key(ec.SECP256R1())),
           "altered": ".".join([good[0], token("bob").split(".")[1], good[2]]),
           "without the claim": token(None, "RS256")}
    assert status(lab, ".".join(good)) == 200
    assert {kind: status(lab, text) for kind, text in bad.items()} == dict.fromkeys(bad, 401)
    assert len(lab.nginx.requests()) == 9

    explained = appliance.ctl("explain", "http://lab/", "-H",
                              "Authorization: Bearer " + token("ann", "EdDSA")).stdout
    assert "ann" in explained
    assert appliance.ask("show", "api", "ann")["remaining"] == 1


def test_plans_come_from_redis_and_then_from_a_claim(lab, redis):
    (lab.folder / "key.pem").write_bytes(pem("ES256"))
    appliance = lab.start({
        "jwt": {"keys": str(lab.folder / "key.pem"), "from": "cookie:session"},
        "redis": {"url": redis.url, "timeout": "10s"},
        "plans": {"from": "jwt:org.tier", "default": "free",
                  "limits": {"free": "1/h", "paid": "2/h", "large": "3/h"}},
        "rules": [{"name": "api", "key": "jwt:tenant", "limit": "plan"}]})
    appliance.ctl("plan", "set", "cy", "large")
    for tenant, tier, allowed in [("ann", None, 1), ("dan", "unheard of", 1), ("bob", "paid", 2),
                                  ("cy", "paid", 3)]:
        cookie = {"Cookie": "session=" + token(tenant, "ES256", org={"tier": tier})}
        assert lab.client.statuses(4, "/", cookie).count(200) == allowed, tenant


class Provider(http.server.HTTPServer):
    """Serves `keys` over https on the appliance's loopback, or an error while there are none."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            keys = self.server.keys
            self.send_response_only(200 if keys else 503)
            self.end_headers()
            self.wfile.write(keys.encode())

    def __init__(self, lab, cleanup, keys):
        self.keys = keys
        self.certificate, key = lab.folder / "provider.pem", lab.folder / "provider.key"
        run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=provider",
            "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", self.certificate)
        lab.appliance_side.ip("link set lo up")
        with lab.appliance_side.entered():
            super().__init__(("127.0.0.1", 0), self.Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}/keys?token=hidden"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        cleanup.callback(self.server_close)
        cleanup.callback(self.shutdown)


def test_keys_from_a_url_rotate_and_outlast_its_outage(lab, cleanup):
    provider = Provider(lab, cleanup, jwks("RS256"))
    config = {"rules": [{**RULE, "limit": "1000/s"}], "jwt": {"keys": provider.url}}
    appliance = lab.start(config, env={"no_proxy": "*"})
    wait_until(lambda: "certificate" in appliance.log(), "a server that is not trusted", 30)
    assert status(lab, token("ann", "RS256")) == 401

    def comes_to(wanted, text):
        wait_until(lambda: status(lab, text) == wanted, f"status {wanted}", 30, 0.1)

    config["jwt"]["ca"] = str(provider.certificate)
    appliance.reload(config)
    old = token("ann", "RS256")
    comes_to(200, old)
    provider.keys = jwks("EdDSA")
    comes_to(200, token("ann", "EdDSA"))
    comes_to(401, old)

    provider.keys = ""
    config["jwt"]["audience"] = "api"
    appliance.reload(config)
    wait_until(lambda: "the last good keys stay" in appliance.log(), "a failed fetch", 30)
    assert status(lab, token("bob", "EdDSA")) == 200
    assert appliance.stats()["events"]["token_keys_failed"] >= 2
    assert "hidden" not in appliance.log()


def test_a_flood_of_forged_tokens_starves_no_new_customer(lab):
    (lab.folder / "jwks.json").write_text(jwks("ES256"))
    appliance = lab.start({"rules": [RULE], "response": {"keep_alive": True},
                           "jwt": {"keys": str(lab.folder / "jwks.json")}})
    script = lab.folder / "forge.lua"
    script.write_text(f"""
        local count = 0
        request = function()
          count = count + 1
          local forged = "{token("eve", "ES256")[:-10]}" .. string.format("%09dA", count)
          return wrk.format("GET", "/", {{Authorization = "Bearer " .. forged}})
        end""")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        flood = pool.submit(lab.client.wrk, "-s", script, seconds=2, connections=200)
        appliance.wait_for_stats(lambda stats: stats["events"]["token_rejected"] > 20, "the flood")
        assert [status(lab, token(f"customer {number}", "ES256"), source=CLIENTS[1])
                for number in range(20)] == [200] * 20
        assert flood.result().refused == flood.result().requests > 0
    assert len(lab.nginx.requests()) == 20


@pytest.mark.parametrize("kind", ["module", "haproxy", "caddy"])
def test_a_terminator_waits_for_a_new_token(new_lab, cleanup, kind):
    lab = new_lab(nginx=None)
    lab.bridge()
    site = Site(lab, cleanup, kind, {"rules": [RULE], "jwt": {"secret": SECRET}})
    tokens = [token("ann", jti=str(number)) for number in range(3)] + [token("bob", key="guess")]
    assert [site.get(headers=[f"Authorization: Bearer {text}"]).status for text in tokens] == [
        200, 200, 429, 401]


def test_replay_judges_a_token_by_the_time_of_its_line(tmp_path):
    (tmp_path / "key.pem").write_bytes(pem("RS256"))
    (tmp_path / "c.yaml").write_text(json.dumps({"rules": [RULE], "jwt": {"keys": "key.pem"}}))
    start = 1_700_000_000
    ann, bob = (token(tenant, "RS256", exp=start + 10) for tenant in ["ann", "bob"])
    lines = [(0, ann), (1, ann), (2, ann), (9, bob), (10, bob), (11, token("cy", "none"))]
    (tmp_path / "log").write_text("".join(
        f'192.0.2.7 {start + second}.000 "GET / HTTP/1.1" "Bearer {text}"\n'
        for second, text in lines))
    run(binary("headgate"), "replay", "-c", tmp_path / "c.yaml", tmp_path / "log", "--decisions",
        tmp_path / "out", "--log-format", '$remote_addr $msec "$request" "$http_authorization"')
    records = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert [record["verdict"] for record in records] == [
        "allow", "allow", "refuse", "allow", "refuse", "refuse"]
