"""What the generator sends, and the rules that meet it."""

from dataclasses import dataclass

Config = dict[str, object]

MILLION = 1 << 20

# The generator puts each connection's key in place of the eight zeros.
API_REQUEST = ("GET /api/v1/items?page=2&sort=name HTTP/1.1\r\n"
               "Host: api.example.test\r\n"
               "X-API-Key: 00000000\r\n"
               "User-Agent: client/1.0 (linux)\r\n"
               "Accept: application/json\r\n\r\n")

BROWSER_REQUEST = (
    "GET /api/catalogue/garden/tools?from=newsletter HTTP/1.1\r\n"
    "Host: www.example.test\r\n"
    "Connection: keep-alive\r\n"
    'sec-ch-ua: "Chromium";v="124", "Not-A.Brand";v="99"\r\n'
    "sec-ch-ua-mobile: ?0\r\n"
    'sec-ch-ua-platform: "Linux"\r\n'
    "Upgrade-Insecure-Requests: 1\r\n"
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/124.0.0.0 Safari/537.36\r\n"
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,*/*;q=0.8\r\n"
    "Sec-Fetch-Site: same-origin\r\n"
    "Sec-Fetch-Mode: navigate\r\n"
    "Sec-Fetch-Dest: document\r\n"
    "Referer: http://www.example.test/catalogue/\r\n"
    "Accept-Encoding: gzip, deflate, br\r\n"
    "Accept-Language: en-GB,en;q=0.9\r\n"
    "Cookie: theme=system; session=abcdefabcdefabcdefabcdef00000000\r\n\r\n")


@dataclass(frozen=True)
class Load:
    """The options of headgate-load."""
    requests: tuple[str, ...] = (API_REQUEST,)
    response: str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
    connections: int = 1024
    keys: int = 1024
    port: int = 80
    seconds: float = 1  # In multiples of the time that the run gives a trial.
    exchanges: int | None = None  # This many, however long it takes.
    rate: float = 0
    flood: bool = False
    warm_up: bool = False
    ipv6: bool = False
    follow: bool = False


# 54 bytes of headers, 6 of payload and 4 of frame check, to a port that is not inspected.
SMALLEST_FRAMES = Load(requests=("ping\r\n",), response="pong\r\n", port=7)

LOGIN_RULE = {"name": "login", "match": {"method": "POST", "path": "/login"}, "limit": "5/min"}
API_RULE: Config = {"name": "api", "match": {"path": "/api/*"}, "key": "header:X-API-Key",
                    "limit": "100000/s"}


def two_rules(**api: object) -> Config:
    """A rule that no request meets, and one that all do, with these settings."""
    return {"rules": [LOGIN_RULE, {**API_RULE, **api}]}


def services(rules: int) -> tuple[Load, Config]:
    """The login rule, and a rule for each service, ten to a host. Requests go to all of them."""
    places = [(f"s{n // 10:03}.example.test", f"/api{n:03}/") for n in range(rules - 1)]
    requests = [API_REQUEST.replace("api.example.test", host).replace("/api/", path)
                for host, path in places]
    each: list[Config] = [
        {**API_RULE, "name": f"api{n}", "match": {"host": host, "path": path + "*"}}
        for n, (host, path) in enumerate(places)]
    return (Load(requests=tuple(requests[n % len(requests)] for n in range(1024))),
            {"rules": [LOGIN_RULE, *each]})
