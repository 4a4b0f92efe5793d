"""Seeded nginx configurations with limits, and requests that meet their corners.

Both draw on the same few names, so that locations overlap and maps hit. Every rate is 1r/m:
nothing refills during a test, and so the answers depend on the order of requests alone.
"""

import base64
import dataclasses
import random

PORTS = (18080, 18081)
PROXY = "127.9.0.1"
CLIENTS = ("127.1.0.1", "127.1.0.2", "127.1.1.1", "127.2.0.1", "127.20.0.1")
FILES = ("index.php", "a/index.html", "a/x.php", "a/b/index.php", "b/x.css", "404.html")

_FOLDERS = ("/", "/a/", "/a/b/", "/b/", "/api/", "/api/v1/", "/A/", "/old/", "//a/../b/", "/%61/")
_NAMES = ("", "", "x", "x.php", "X.PHP", "x.css", "index.php", "login", "Login", "a", "b", "api")
_HOSTS = ("one.test", "www.one.test", "a.b.one.test", "two.test", "www.two.test", "n7.two.test",
          "ONE.test", "one.test:80", "other.example")
_SERVER_NAMES = ("one.test", "www.one.test", "*.one.test", "*.b.one.test", ".two.test", "www.*",
                 r"~^n\d+\.two\.test$", r"~^(www|a)\.", "~ONE", r"~^(?!www)[a-z0-9]+\.two")
_VALUES = ("k1", "k2", "K1", "0", "gold", "a-bot", "Spider", "")
_METHODS = ("GET", "GET", "GET", "POST", "POST", "HEAD", "PUT", "OPTIONS")

_PATH_REGEXES = (r"\.php$", r"\.(css|php)$", "^/api/", "^/a", "login", "/b/", "^/(a|b)/x", "/$",
                 "^/(?!api/)", r"^/a/.*\.php", "^/[ab]/$", r"index\.", r"/x(?!\.css).*",
                 "/a(?!pi)")
_WORDS = (*_VALUES[:2], *_VALUES[3:], "~^k", "~*(bot|spider)", r"~\d$", "~.", "~^$", "~^(?!k1)",
          "~^k?1?$")
_SOURCES = {
    "$http_x_key": _WORDS, "$http_user_agent": _WORDS, "$cookie_sid": _WORDS, "$arg_t": _WORDS,
    "$http_x_key$arg_t": ("", "k1", "k1k2"), "$cookie_sid:$arg_t": (":", "k1:", "0:gold"),
    "$host$uri": ("one.test/", "two.test/login", "one.test/a/"),
    "$remote_user": ("",),
    "$request_method": ("GET", "post", "PUT", "~^(POST|PUT)$", "~*^h"),
    "$remote_addr": (*CLIENTS[:3], r"~^127\.1\.", r"~^127\.2", r"~^127\.1\.0\.\d+$", "~^127.2.*$"),
    "$uri": ("/login", "/a/", "/", "/a/x.php", *(f"~{regex}" for regex in _PATH_REGEXES)),
    "$request_uri": ("/login", "~^/a/", r"~\?t=k", "~*x.php$"),
    "$args": ("", "t=k1", "~t=k", "~^u=", "~(^|&)t=0"),
    "$host": ("one.test", "www.two.test", r"~^www\.", "~two"),
    "$server_port": ("18080", "18081"),
    "$request_method:$uri": ("POST:/login", "get:/", "~^(POST|PUT):/a", "~^GET:", r"~*^post:.*p$"),
}
_HOSTNAMES = ("one.test", "*.one.test", "*.b.one.test", ".two.test", "www.*")
_NETWORKS = ("127.1.0.0/16", "127.1.0.0/24", "127.1.0.2", "127.2.0.0/15", "127.0.0.0/8")
_RANGES = ("127.1.0.0-127.1.0.1", "127.1.0.2-127.1.1.7", "127.2.0.0-127.19.255.255")
_KEYS = ("$binary_remote_addr",) * 5 + (
    "$http_x_key", "$cookie_sid", "$arg_t", "$remote_user", "$host", "$uri", "$server_name",
    "$binary_remote_addr:$http_x_key", "$remote_addr$uri", "$request_method", "all")


def _quoted(text):
    return '"' + text.replace("\\", "\\\\") + '"'


@dataclasses.dataclass
class Request:
    client: str
    port: int
    method: str
    host: str
    target: str
    headers: dict


class Site:
    """`text` belongs in an http block. It has each limit on a line of its own."""

    def __init__(self, seed, address, backend):
        self._random = random.Random(seed)
        self._address = address
        self._backend = backend
        self._flags = []
        self._lines = []
        self._client_header = None
        self._write_http()
        self.text = "\n".join(self._lines)

    def request(self):
        pick = self._random.choice
        headers = {}
        for name in (pick(("X-Key", "X_Key")), "User-Agent"):
            if self._chance(0.6):
                headers[name] = pick(_VALUES)
        if self._chance(0.5):
            headers["Cookie"] = pick(("", "x=1; ")) + "sid=" + pick(_VALUES)
        if self._chance(0.3):
            credentials = pick((b"ann:1", b"ann:2", b"bob:1"))
            headers["Authorization"] = "Basic " + base64.b64encode(credentials).decode()
        client = pick(CLIENTS)
        if self._client_header and self._chance(0.6):
            headers[self._client_header] = client
            client = pick((PROXY, PROXY, CLIENTS[0]))
        query = pick(("", "", "?t=", "?u=1&t="))
        target = pick(_FOLDERS) + pick(_NAMES) + (query and query + pick(_VALUES))
        return Request(client, pick(self._ports), pick(_METHODS), pick(_HOSTS), target, headers)

    def _chance(self, odds):
        return self._random.random() < odds

    def _some(self, choices, most):
        return self._random.sample(choices, self._random.randint(1, min(most, len(choices))))

    def _write_http(self):
        pick, add = self._random.choice, self._lines.append
        if self._chance(0.3):
            add("underscores_in_headers on;")
        if self._chance(0.25):
            self._client_header = pick(("X-Real-IP", "CF-Connecting-IP"))
            add(f"set_real_ip_from {PROXY};")
            if self._client_header != "X-Real-IP" or self._chance(0.5):
                add(f"real_ip_header {self._client_header};")
        for number in range(self._random.randint(1, 3)):
            self._write_table(f"$flag{number}", ("0", "1", "1", '""'))
            self._flags.append(f"$flag{number}")
        for zone in "abc":
            key = pick(_KEYS)
            if self._chance(0.6):
                self._write_table(f"$key_{zone}", (key, key, '""', "$binary_remote_addr"), False)
                key = f"$key_{zone}"
            elif self._chance(0.15):
                key = "$chosen"
            add(f"limit_req_zone {key} zone={zone}:64k rate=1r/m;")
        self._bursts = {zone: pick(("", " burst=1 nodelay", " burst=3 nodelay")) for zone in "abc"}
        self._write_limits(0.15)
        names = self._random.sample(_SERVER_NAMES, 6)
        servers = [self._some(PORTS, 2) for _ in range(pick((1, 1, 2, 3)))]
        self._ports = sorted({port for ports in servers for port in ports})
        default = self._random.randrange(2 * len(servers))
        for number, ports in enumerate(servers):
            add("server {")
            for port in ports:
                add(f"listen {self._address}:{port}{' default_server' * (number == default)};")
            add(f"server_name {' '.join(map(_quoted, names[2 * number:][:pick((1, 2))]))};")
            self._write_server()
            add("}")

    def _write_table(self, variable, results, may_be_geo=True):
        pick = self._random.choice
        kind = pick(("map",) * 5 + ("chain",) * 3 * bool(self._flags) + ("hostnames",)
                    + ("geo", "geo", "ranges") * may_be_geo)
        if kind in ("geo", "ranges"):
            head = f"geo {variable} {{" + " ranges;" * (kind == "ranges")
            entries = _NETWORKS if kind == "geo" else _RANGES
        elif kind == "hostnames":
            head, entries = f"map $host {variable} {{ hostnames;", _HOSTNAMES
        elif kind == "chain":
            source = ":".join(self._some(self._flags, 2))
            head = f"map {source} {variable} {{"
            entries = ("0", "1", "", "0:1", "1:1", "~^1", "~0$")
        else:
            source = pick(list(_SOURCES))
            head, entries = f"map {source} {variable} {{", _SOURCES[source]
        rows = [f"{_quoted(entry)} {pick(results)};" for entry in self._some(entries, 4)]
        if self._chance(0.8):
            rows.append(f"default {pick(results)};")
        self._lines.append(f"{head} {' '.join(rows)} }}")

    def _write_limits(self, odds):
        if self._chance(odds):
            for zone in self._some("abc", 2):
                self._lines.append(f"limit_req zone={zone}{self._bursts[zone]};")

    def _condition(self):
        return self._random.choice((
            *self._flags, "$request_method = POST", "$request_method !~ ^(GET|HEAD)$", "$arg_t",
            "$http_user_agent ~* bot", "$host != one.test", '$cookie_sid = ""', "$uri ~ ^/a/",
            "$http_x_key = k1", "$scheme = https"))

    def _write_script(self, odds):
        pick = self._random.choice
        while self._chance(odds):
            jump = pick(("return 403;", "return 418;", "return 204;", "rewrite ^ /login last;",
                         "break;", "set $chosen $host;", 'set $chosen "";'))
            self._lines.append(pick((
                f"if ({self._condition()}) {{ {jump} }}", f"if ({self._condition()}) {{ {jump} }}",
                f"rewrite {_quoted(pick(_PATH_REGEXES))} {pick(('/login', '/a/x.php', '/b/'))} "
                f"{pick(('last', 'break', '', 'permanent'))};",
                f"rewrite ^/old/(.*) {pick(('/', '/b/', '/api/'))}$1 last;", "set $chosen $uri;")))

    def _write_server(self):
        pick, add = self._random.choice, self._lines.append
        add("set $chosen $binary_remote_addr;")
        self._write_limits(0.3)
        self._write_script(0.2)
        if self._chance(0.4):
            add(pick(("error_page 418 = @app;", "error_page 418 = @app;", "error_page 403 /login;",
                      "error_page 404 /404.html;", "index index.php index.html;")))
        prefixes = ["/", "/a/", "/a", "/b/", "/api/", "/api/v1/", "/login"]
        for prefix in self._some(prefixes, 5):
            self._write_location(pick(("", "", "", "^~ ", "= ")), prefix)
        for regex in self._random.sample(_PATH_REGEXES, pick((0, 1, 1, 2, 3))):
            self._write_location(pick(("~ ", "~* ")), _quoted(regex))
        self._write_location("", "@app")

    def _write_location(self, modifier, text):
        pick, add = self._random.choice, self._lines.append
        add(f"location {modifier}{text} {{")
        self._write_limits(0.5)
        self._write_script(0.15)
        proxy = f"proxy_pass http://unix:{self._backend};"
        add(pick((proxy,) * 12 + ("empty_gif;",) * 3 + (
            "return 200;", "return 418;", "", "try_files $uri $uri/ =404;", "try_files $uri @app;",
            "try_files $uri /index.php?$args;", f"internal; {proxy}",
            "limit_except GET { allow all; } return 200;")))
        if modifier in ("", "^~ ") and text.endswith("/") and len(text) < 6 and self._chance(0.3):
            self._write_location(*pick((("", text + "b/"), ("= ", text + "x"), ("~ ", "php$"))))
        while modifier.startswith("~") and self._chance(0.25):
            self._write_location("~ ", _quoted(pick(_PATH_REGEXES)))
        add("}")
