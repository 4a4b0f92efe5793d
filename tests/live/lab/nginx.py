"""A real nginx as the backend.

Port 80 and, with TLS, 443 serve:
  /files/NAME   a file from add_file(); PUT stores one
  /status/CODE  200, 204, 401, 403, 404 or 500
  anything else "ok"
"""

import json
import socket

from .process import Process, run

_CONFIG = """
daemon off;
master_process off;
user root;
pid {folder}/nginx.pid;
error_log stderr;
events {{ worker_connections 4096; }}
http {{
  log_format record escape=json '{{"time":$msec,"client":"$remote_addr","method":"$request_method",'
    '"host":"$host","target":"$request_uri","path":"$uri","status":$status,'
    '"connection":$connection,"key":"$http_x_api_key"}}';
  access_log {folder}/access.log record;
  client_body_temp_path {folder}/body;
  proxy_temp_path {folder}/proxy;
  fastcgi_temp_path {folder}/fastcgi;
  uwsgi_temp_path {folder}/uwsgi;
  scgi_temp_path {folder}/scgi;
  client_max_body_size 0;
  keepalive_requests 100000000;
  sendfile on;
  root {folder};
  server {{
    listen [::]:80 ipv6only=on;
    listen 80 backlog=4096;
    {server}
    location / {{ return 200 "ok\\n"; }}
    location /files/ {{ dav_methods PUT; }}
    {statuses}
  }}
  server {{ listen unix:{folder}/idle.sock; access_log off; return 204; }}
  {http}
}}
"""


def make_certificate(folder):
    """Returns a PEM file that holds a self-signed certificate and its key."""
    pem = folder / "tls.pem"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-nodes", "-subj", "/CN=lab", "-days", "1", "-keyout", pem, "-out", pem)
    return pem


class Nginx:
    """`server` and `http` are added to those blocks of the configuration."""

    def __init__(self, namespace, folder, tls=False, server="", http=""):
        self._folder = folder
        self.files = folder / "files"
        self.files.mkdir()
        if tls:
            pem = make_certificate(folder)
            server += (f"listen 443 ssl; listen [::]:443 ssl; ssl_protocols TLSv1.2 TLSv1.3;"
                       f"ssl_certificate {pem}; ssl_certificate_key {pem};")
        statuses = "".join(f"location = /status/{code} {{ return {code}; }}"
                           for code in (200, 204, 401, 403, 404, 500))
        self.config_path = folder / "nginx.conf"
        self.config_path.write_text(
            _CONFIG.format(folder=folder, server=server, http=http, statuses=statuses))
        self.process = Process(namespace.command("nginx", "-e", "stderr", "-c", self.config_path),
                               folder / "nginx.log")

    def wait_until_ready(self):
        self.process.wait_until(self._answers, "nginx answering")

    def add_file(self, name, content):
        """Returns the path to request."""
        (self.files / name).write_bytes(content)
        return f"/files/{name}"

    def requests(self):
        """The access log, a dict for each request, with every response that a client has seen."""
        # nginx is one process here, so once it answers it has logged whatever it served before.
        self.wait_until_ready()
        with open(self._folder / "access.log", errors="replace") as log:
            return [json.loads(line) for line in log if line.endswith("\n")]

    def connections(self):
        """How many connections the logged requests came on."""
        return len({request["connection"] for request in self.requests()})

    def _answers(self):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(10)
            if probe.connect_ex(str(self._folder / "idle.sock")) != 0:
                return False
            probe.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return bool(probe.recv(1))
