"""A TLS terminator from a recipe in config/, with Headgate and an app, on the backend's host."""

import http.server
import pathlib
import socket
import socketserver
import ssl
import subprocess
import threading
import typing

import yaml

from .appliance import Appliance, binary
from .network import BACKEND, CLIENTS
from .nginx import make_certificate

RECIPES = pathlib.Path(__file__).parents[3] / "config"
TERMINATORS = ["module", "auth_request", "haproxy", "caddy"]
PROTOCOLS = {"module": "module", "auth_request": "http", "haproxy": "spoe", "caddy": "http"}

# A loaded machine must not make a terminator give up, unless that is what a test is about.
_PATIENT = {"headgate_timeout 100ms": "headgate_timeout 20s", "timeout hello 500ms":
            "timeout hello 20s", "timeout processing 600ms": "timeout processing 20s"}

_NGINX = """
load_module {module};
daemon off;
user root;
worker_processes 2;
pid {folder}/nginx.pid;
error_log stderr warn;
events {{}}
http {{
  client_body_temp_path {folder}/body;
  proxy_temp_path {folder}/proxy;
  fastcgi_temp_path {folder}/fastcgi;
  uwsgi_temp_path {folder}/uwsgi;
  scgi_temp_path {folder}/scgi;
  access_log off;
  include {site};
}}
"""


class Answer(typing.NamedTuple):
    status: int  # Zero if none came.
    headers: dict
    body: str
    version: str


class Decider(Appliance):
    """`headgate run` without a bridge, on the sockets that the recipes name."""

    def configure(self, config):
        config = yaml.safe_load(config) if isinstance(config, str) else config
        sockets = {"http": "http.sock", "spoe": "spoe.sock", "module": "nginx.sock"}
        decide = {name: f"unix:{self.folder / file}" for name, file in sockets.items()}
        self.config_path.write_text(yaml.safe_dump({
            "control_socket": str(self.socket_path), "tables": {"keys": 4096},
            **config, "decide": {**decide, **config.get("decide", {})}}))


class App(socketserver.ThreadingUnixStreamServer):
    """/status/N answers N, /cost/N with X-Cost: N, and /hold sends half and waits for `release`."""

    daemon_threads = True
    request_queue_size = 128

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.server.paths.append(self.path)
            _, kind, number, *_ = [*self.path.split("/"), ""]
            self.send_response_only(int(number) if kind == "status" else 200)
            if kind == "cost":
                self.send_header("X-Cost", number)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"o")
            if kind == "hold":
                self.server.release.wait(60)
            self.wfile.write(b"k")

        do_POST = do_GET

    def __init__(self, path):
        super().__init__(str(path), self.Handler)
        self.paths = []
        self.release = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A terminator that hangs up is no fault of the app's."""

    def stop(self):
        self.release.set()
        self.shutdown()
        self.server_close()


class Site:
    """`edits` replace text in the recipe. Its paths are moved into the test's folder."""

    def __init__(self, lab, cleanup, kind, config, edits=None):
        self._lab = lab
        self._kind = kind
        self.folder = lab.new_folder()
        self.headgate = Decider(lab.backend_side, lab.new_folder(), config)
        cleanup.callback(self.headgate.stop)
        self.headgate.start()
        self.app = App(self.folder / "http.sock")
        cleanup.callback(self.app.stop)
        self._edits = edits or {}
        self._places = {"/etc/ssl/private/site.pem": make_certificate(self.folder),
                        "/run/headgate": self.headgate.folder, "/run/app": self.folder,
                        "/var/log/nginx": self.folder, "/etc/haproxy": self.folder,
                        "/var/lib/caddy": self.folder}
        self._unused_edits = set(self._edits)
        self._command = getattr(self, "_" + kind)()
        assert not self._unused_edits, f"the recipe lacks {self._unused_edits}"
        self.start_terminator()
        cleanup.callback(lambda: (self.process.stop(), print(self.process.log())))

    def start_terminator(self):
        self.process = self._lab.spawn(self._lab.backend_side, *self._command)
        self.process.wait_until(self._listens, f"{self._kind} listening")

    def begin(self, path="/", *options, source=CLIENTS[0], headers=()):
        """Starts curl, for finish()."""
        words = ["curl", "-q", "-ski", "--noproxy", "*", "--max-time", "30", "--interface", source,
                 *(f"-H{header}" for header in headers), *options, f"https://{BACKEND}{path}"]
        with self._lab.client_side.entered():
            return subprocess.Popen(words, stdout=subprocess.PIPE, text=True)

    @staticmethod
    def finish(curl):
        head, _, body = curl.communicate()[0].partition("\n\n")
        if not head:
            return Answer(0, {}, "", "")
        first, *lines = head.splitlines()
        fields = (line.split(": ", 1) for line in lines)
        return Answer(int(first.split()[1]), {name.lower(): value for name, value in fields}, body,
                      first.split()[0])

    def get(self, path="/", *options, **named):
        return self.finish(self.begin(path, *options, **named))

    def statuses(self, count, path="/", *options, **named):
        return [self.get(path, *options, **named).status for _ in range(count)]

    def connect(self, source=CLIENTS[0], timeout=30):
        """A TLS connection, for what curl will not send."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        with self._lab.client_side.socket(timeout=timeout) as connection:
            connection.bind((source, 0))
            connection.connect((BACKEND, 443))
            return context.wrap_socket(connection)

    def _listens(self):
        with self._lab.backend_side.socket() as probe:
            return probe.connect_ex((BACKEND, 443)) == 0

    def _copy(self, recipe, more=None):
        text = (RECIPES / recipe).read_text()
        self._unused_edits -= {old for old in self._edits if old in text}
        for changes in (self._edits, _PATIENT, more or {}, self._places):
            for old, new in changes.items():
                text = text.replace(old, str(new))
        copy = self.folder / pathlib.Path(recipe).name
        copy.write_text(text)
        return copy

    def _nginx(self, recipe):
        main = self.folder / "nginx.conf"
        main.write_text(_NGINX.format(module=binary("ngx_http_headgate_module.so"),
                                      folder=self.folder, site=self._copy(recipe)))
        return ["nginx", "-e", "stderr", "-c", main]

    def _module(self):
        return self._nginx("nginx/module.conf")

    def _auth_request(self):
        return self._nginx("nginx/auth-request.conf")

    def _haproxy(self):
        self._copy("haproxy/headgate-spoe.conf")
        as_root = {"    user haproxy\n    group haproxy\n": "    nbthread 2\n    maxconn 1000\n"}
        return ["haproxy", "-db", "-f", self._copy("haproxy/haproxy.cfg", as_root)]

    def _caddy(self):
        alone = {"\n:443 {": "\n{\n\tadmin off\n\tauto_https off\n}\n:443 {"}
        return ["env", f"XDG_DATA_HOME={self.folder}", f"XDG_CONFIG_HOME={self.folder}", "caddy",
                "run", "--adapter", "caddyfile", "--config", self._copy("caddy/Caddyfile", alone)]


def unix_connection(path):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(30)
    connection.connect(str(path))
    return connection
