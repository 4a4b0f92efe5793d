"""A paid API as it is deployed: plans in Redis, global limits, and a trusted proxy in front."""

import base64
import functools
import hmac
import json
from collections.abc import Callable

from . import memif
from .loads import LOGIN_RULE, Config, Load
from .redis_server import Redis
from .trial import GENERATOR, SPARE_CPU, Sample, Setting, Trial, require

CUSTOMERS = 1 << 16
TOKEN_BYTES = 800

_SECRET = "a secret that only the benchmark uses"

_FORWARDED = ("GET /api/v1/items?page=2&sort=name HTTP/1.1\r\n"
              "Host: api.example.test\r\n"
              "{credential}\r\n"
              "X-Forwarded-For: {client}\r\n"
              "X-Forwarded-Proto: https\r\n"
              "X-Request-Id: 5f0c6d1e9a7b4c3d8e2f1a0b9c8d7e6f\r\n"
              "User-Agent: example-sdk/4.12.0 python/3.11 (linux)\r\n"
              "Accept: application/json\r\n"
              "Accept-Encoding: gzip, deflate, br\r\n"
              "traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01\r\n\r\n")


def _customer(number: int) -> str:
    return f"key-{number:04x}"


def _api_key(customer: str) -> str:
    return f"X-API-Key: {customer}"


def _token(customer: str) -> str:
    def encoded(data: bytes) -> str:
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    claims = {"scope": "x" * 502, "exp": 4_000_000_000, "tenant": customer}
    signed = ".".join(encoded(json.dumps(part, separators=(",", ":")).encode())
                      for part in ({"alg": "HS256"}, claims))
    token = f"{signed}.{encoded(hmac.digest(_SECRET.encode(), signed.encode(), 'sha256'))}"
    require(len(token) == TOKEN_BYTES, f"a token has {len(token)} bytes")
    return f"Authorization: Bearer {token}"


@functools.cache
def _load(credential: Callable[[str], str]) -> Load:
    """Each customer has a connection and an address. The warm-up looks its plan up."""
    requests = tuple(
        _FORWARDED.format(credential=credential(_customer(n)),
                          client=f"10.{100 + n % 64}.{100 + n // 64 % 64}.{100 + n // 4096}")
        for n in range(CUSTOMERS))
    return Load(requests=requests, connections=CUSTOMERS, seconds=12, warm_up=True)


def _trial(name: str, credential: Callable[[str], str], key: str, paid: object,
           more: Config) -> Trial:
    def run(setting: Setting) -> Sample:
        with Redis(setting, SPARE_CPU) as redis:
            redis.set_plans(map(_customer, range(CUSTOMERS)), "paid")
            sample = memif.through_headgate(setting, _load(credential), {
                "redis": {"url": redis.url},
                "trusted_proxies": ["198.18.0.0/16"],
                "plans": {"limits": {"free": "10/min", "paid": paid}, "default": "free"},
                "rules": [LOGIN_RULE, {"name": "per-client", "limit": "120000/min"},
                          {"name": "api", "match": {"path": "/api/*"},
                           "except": {"path": "/api/health"}, "key": key, "limit": "plan"}],
                **more}, rules_met=2)
        require(sample["keys_synced"] > 0, "no key reached Redis")
        return sample

    return Trial(f"headgate/{name}", run, memif.PROGRAMS, most_rounds=3)


BY_API_KEY = _trial("fleet-api", _api_key, "header:X-API-Key", "60000/min", {})
BY_TOKEN = _trial("fleet-api-jwt", _token, "jwt:tenant", ["60000/min", "100M/month"],
                  {"jwt": {"secret": _SECRET}})
TESTPMD = Trial("testpmd/fleet-api",
                lambda setting: memif.through_testpmd(setting, _load(_api_key)), (GENERATOR,),
                most_rounds=3)
