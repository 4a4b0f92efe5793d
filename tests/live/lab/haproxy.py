"""A real HAProxy in the client namespace: the TLS terminator in front of the appliance.

It listens on 8080 and, with TLS, on 8443, at every client address, and reaches the backend from
the first. A connection to it from another client address stands for an end user's.
"""

from .network import BACKEND, CLIENTS
from .nginx import make_certificate
from .process import Process

_CONFIG = """
global
  nbthread 1
  maxconn 1000
defaults
  mode {mode}
  timeout connect 10s
  timeout client 30s
  timeout server 30s
listen lab
  bind :::8080 v4v6
  bind :::8443 v4v6 ssl crt {pem}
  {options}
  server backend {backend}:{port} source {source} {server}
"""


class Haproxy:
    """`options` are lines for the proxy section, and `server` ends its server line."""

    def __init__(self, namespace, folder, options=("option forwardfor", "http-reuse always"),
                 server="", mode="http", port=80):
        self._namespace = namespace
        config_path = folder / "haproxy.cfg"
        config_path.write_text(_CONFIG.format(
            mode=mode, pem=make_certificate(folder), options="\n  ".join(options),
            backend=BACKEND, port=port, source=CLIENTS[0], server=server))
        self.process = Process(namespace.command("haproxy", "-db", "-f", config_path),
                               folder / "haproxy.log")

    def wait_until_ready(self):
        self.process.wait_until(lambda: self._namespace.run("ss", "-Hltn", "sport = 8443").stdout,
                                "HAProxy listening")
