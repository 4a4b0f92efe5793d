"""A host on which the manual's commands run as written.

It has mount and process namespaces of its own, so what it does to /etc, /run and /var stays there.
nginx, its files and the users are Debian's. sudo, apt and systemctl are small stand-ins: the real
package runs under the real systemd in guest/test_service.py.
"""

import pathlib

from .appliance import binary
from .process import Process, run

_CONFIG = pathlib.Path(__file__).parents[3] / "config"
_PATH = "PATH=/run/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_BOOT = """
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/bin /run/upper /run/work
mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work overlay /etc
mount -t tmpfs -o mode=755 tmpfs /var/log
mount -t tmpfs -o mode=755 tmpfs /var/lib
mkdir /var/log/nginx /var/lib/nginx
rm -f /etc/nginx/conf.d/* /etc/nginx/sites-enabled/* /etc/nginx/modules-enabled/*
install "$@" /run/bin
echo booted
sleep infinity & wait
"""

_SUDO = 'exec "$@"'

# A loaded machine must not make the module give up.
_APT = f"""
systemd-sysusers {_CONFIG}/systemd/sysusers.conf
install -D -m 644 {_CONFIG}/default.yaml /etc/headgate/headgate.yaml
echo 'load_module /run/bin/ngx_http_headgate_module.so;' >/etc/nginx/modules-enabled/headgate.conf
echo 'headgate_timeout 20s;' >/etc/nginx/conf.d/patient.conf
"""

# nginx is restarted for a reload, whose end could not be waited for.
_SYSTEMCTL = """
stop() { start-stop-daemon --stop --oknodo --quiet --retry 30 --pidfile "/run/$1.pid"; }
capabilities=+net_admin,+net_raw,+ipc_lock,+sys_admin
case "$*" in
  'enable headgate') ;;
  'reload headgate') headgatectl reload >/dev/null ;;
  'restart headgate')
    stop headgate
    : >/var/log/journal
    install -d -o headgate -g headgate /run/headgate /var/lib/headgate /var/log/headgate
    setpriv --reuid headgate --regid headgate --init-groups \\
      --inh-caps $capabilities --ambient-caps $capabilities \\
      headgate run -c /etc/headgate/headgate.yaml >/var/log/journal 2>&1 &
    echo $! >/run/headgate.pid
    until grep -qw ready /var/log/journal; do kill -0 $!; sleep 0.02; done ;;
  'reload nginx') stop nginx; nginx ;;
  *) echo "no stand-in for systemctl $*" >&2; exit 1 ;;
esac
"""


class InstalledHost:
    def __init__(self, lab, cleanup):
        folder = lab.new_folder()
        files = [binary(name)
                 for name in ("headgate", "headgatectl", "ngx_http_headgate_module.so")]
        for name, script in (("sudo", _SUDO), ("apt", _APT), ("systemctl", _SYSTEMCTL)):
            files.append(folder / name)
            files[-1].write_text(f"#!/bin/sh -e\n{script}\n")
        self._init = Process(lab.backend_side.command(
            "unshare", "--mount", "--pid", "--mount-proc", "--kill-child",
            "bash", "-ec", _BOOT, "boot", *files), folder / "boot.log")
        cleanup.callback(self._init.kill)
        self._init.wait_until(lambda: "booted" in self._init.log(), "the host's start")
        cleanup.callback(lambda: print(self.shell("cat /var/log/journal", check=False)))

    def shell(self, script, **options):
        """Returns what a terminal would show."""
        spaces = f"/proc/{self._init.pid}/ns"
        return run("nsenter", f"--mount={spaces}/mnt", f"--net={spaces}/net",
                   f"--pid={spaces}/pid_for_children", "env", "-i", _PATH, "LANG=C.UTF-8",
                   "bash", "-eo", "pipefail", "-c", f"exec 2>&1\n{script}", **options).stdout

    def save(self, path, text):
        self.shell(f"cat >{path}", input=text)
