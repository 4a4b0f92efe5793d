"""The Debian packages, and their service under systemd, set up with the manual's own commands."""

import contextlib
import pathlib
import re
import tempfile

import pytest

from lab import CLIENTS, run, wait_until

from .machine import PATIENCE, in_guest
from .package import TOP, build_packages

CONFIG_PATH = "/etc/headgate/headgate.yaml"
MANUALS_ADDRESSES = ("0000:3b:00.0", "0000:3b:00.1")
TEN_OF_FIFTEEN = [200] * 10 + [429] * 5
NGINX = f"""
include /etc/nginx/modules-enabled/*headgate.conf;
user www-data;
pid /run/lab/nginx.pid;
events {{}}
http {{
  access_log off;
  headgate unix:/run/headgate/nginx.sock;
  headgate_timeout {PATIENCE}s;
  server {{ listen 127.0.0.1:80; location / {{ empty_gif; }} }}
}}
"""


def from_manual(words, site):
    """The one block of docs/nics.md that has these words, for this site and for root."""
    blocks = re.findall(r"(?ms)^```\w*\n(.*?)^```", (TOP / "docs/nics.md").read_text())
    block, = (block for block in blocks if words in block)
    for example, address in zip(MANUALS_ADDRESSES, site.addresses):
        block = block.replace(example, address)
    return block.replace("sudo ", "")


class Service:
    def __init__(self, machine):
        self.machine = machine
        self.packaged_config = machine.call("read", CONFIG_PATH)

    def configure(self, text):
        self.machine.call("write", CONFIG_PATH, text.replace("100/s", "10/h")
                          + "tables: {connections: 4096, keys: 4096}\n")

    def show(self, name):
        return self.machine.shell(f"systemctl show --value -p {name} headgate").strip()

    def crash_and_return(self):
        crashed = self.show("MainPID")
        self.machine.shell(f"kill -9 {crashed}")
        wait_until(lambda: self.show("MainPID") not in (crashed, "0")
                   and self.show("ActiveState") == "active", "the restart", PATIENCE, pause=1)

    def assert_limits(self, site, source=None):
        site.set_mtu(1500)
        site.wait_until_frames_cross()
        assert site.statuses(15, source=source) == TEN_OF_FIFTEEN


@pytest.fixture(scope="module")
def installed(machine):
    packages = build_packages(pathlib.Path(tempfile.mkdtemp(dir=machine.folder)))
    # The guest has the host's libraries but an empty package database, which is far quicker.
    run("apt-get", "install", "--simulate", "--no-download", "--no-install-recommends", *packages)
    # Emulation on a busy host can take longer than the unit allows.
    machine.call("write", "/etc/systemd/system/headgate.service.d/patience.conf",
                 f"[Service]\nTimeoutSec={PATIENCE}\nWatchdogSec={PATIENCE}\n")
    machine.shell(f"dpkg --force-depends --install {' '.join(map(in_guest, packages))}")
    service = Service(machine)
    assert (service.show("ActiveState"), service.show("UnitFileState")) == ("inactive", "disabled")
    return service


@pytest.fixture
def service(installed):
    yield installed
    print(installed.machine.shell("journalctl -q -u headgate -n 60; rm -rf /var/lib/headgate/*"))


@contextlib.contextmanager
def stopping(machine):
    try:
        yield
    finally:
        machine.shell("systemctl stop headgate")


def test_the_packaged_configuration_and_module_limit_in_nginx(service):
    shell = service.machine.shell
    service.configure(service.packaged_config.replace("# group:", "group:")
                      .replace(", dry_run: true", ""))
    service.machine.call("write", "/run/lab/nginx.conf", NGINX)
    shell("adduser headgate www-data")
    with stopping(service.machine):
        statuses = shell("""systemctl start headgate
            nginx -c /run/lab/nginx.conf
            trap 'kill $(cat /run/lab/nginx.pid)' EXIT
            curl -qs --noproxy '*' -o /dev/null -w '%{http_code} ' 'http://127.0.0.1/[1-15]'""")
    assert list(map(int, statuses.split())) == TEN_OF_FIFTEEN
    assert service.show("Result") == "success"
    assert shell("stat -c '%U %a' /var/lib/headgate") == "headgate 700\n"


def test_the_shortest_configuration_limits_on_af_xdp_and_never_cuts_the_link(service, sites):
    site, shell = sites("virtio"), service.machine.shell
    service.configure((TOP / "config/minimal.yaml").read_text())
    with site.bound("virtio-pci"), stopping(service.machine):
        shell("systemctl start headgate")
        assert shell(f"ps -o user= {service.show('MainPID')}").strip() == "headgate"
        service.assert_limits(site, CLIENTS[1])
        with site.requests_keep_crossing(expected={200, 429}):
            shell("systemctl reload headgate")
            service.crash_and_return()
        service.assert_limits(site, CLIENTS[2])
        shell("systemctl stop headgate")
        assert service.show("Result") == "success"
        assert site.statuses(11, source=CLIENTS[2]) == [200] * 11


def test_the_manuals_recipe_limits_on_pci_ports(service, sites):
    site = sites("virtio-rss")
    with site.bound(None), stopping(service.machine):
        service.machine.shell(from_manual("driverctl set-override", site) + "udevadm settle")
        service.configure(from_manual("workers:", site))
        findings = service.machine.shell(from_manual("systemctl enable", site))
        assert "warning" not in findings
        service.assert_limits(site)
    assert service.show("Result") == "success"
