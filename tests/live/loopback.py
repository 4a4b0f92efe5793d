"""nginx and Headgate on a loopback address, for tests of the importer. Neither needs root."""

import os
import socket

import yaml

from lab.appliance import binary
from lab.process import Process, run

# An address of this process's own, so that its fixed ports are free.
ADDRESS = "127.{}.{}.{}".format(*(os.getpid() + (64 << 16)).to_bytes(3, "big"))

_FRAME = """{top}
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr crit;
events {{}}
http {{
client_body_temp_path {folder}/t; proxy_temp_path {folder}/t; fastcgi_temp_path {folder}/t;
uwsgi_temp_path {folder}/t; scgi_temp_path {folder}/t;
access_log {folder}/access.log combined; root {folder}/www;
{http}
server {{ listen unix:{folder}/app.sock; access_log off; return 200; }}
}}
"""


def nginx_text(folder, http, top=""):
    """A whole configuration, with a backend at app.sock in the folder."""
    return _FRAME.format(folder=folder, http=http, top=top)


def _accepts(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def start_nginx(cleanup, folder, text):
    (folder / "nginx.conf").write_text(text)
    (folder / "app.sock").unlink(missing_ok=True)
    process = Process(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], folder / "nginx.log")
    cleanup.callback(process.stop)
    process.wait_until(lambda: _accepts(folder / "app.sock"), "nginx listening")
    return process


def start_headgate(cleanup, folder, config, way="http"):
    """Returns the socket at which it decides."""
    path = folder / "decide.sock"
    config = {**config, "decide": {way: f"unix:{path}"}, "tables": {"keys": 10000},
              "control_socket": str(folder / "control.sock")}
    (folder / "run.yaml").write_text(yaml.safe_dump(config))
    process = Process([binary("headgate"), "run", "-c", folder / "run.yaml"], folder / "run.log")
    cleanup.callback(process.stop)
    process.wait_until(lambda: _accepts(path), "Headgate listening")
    return path


def import_nginx(text):
    return run(binary("headgate"), "import", "nginx", "-", input=text).stdout


def exchange(connection, method, target, headers):
    """Sends one request, closes the connection, and returns the whole response."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    request = f"{method} {target} HTTP/1.1\r\n{lines}Connection: close\r\n\r\n"
    with connection:
        connection.sendall(request.encode())
        return b"".join(iter(lambda: connection.recv(65536), b"")).decode(errors="replace")


def connect(port, source="127.1.0.1"):
    return socket.create_connection((ADDRESS, port), 30, (source, 0))


def status_of(response):
    return int(response.split(" ", 2)[1])
