"""One client, one appliance and one backend, and whatever a test starts in them."""

import contextlib
import pathlib
import tempfile

from .appliance import Appliance
from .client import Client
from .haproxy import Haproxy
from .network import Namespace, wire
from .nginx import Nginx
from .process import Process


@contextlib.contextmanager
def short_folder():
    """pytest's own folders have names too long to hold a unix socket."""
    with tempfile.TemporaryDirectory(prefix="headgate-") as name:
        yield pathlib.Path(name)


class Lab:
    """Every lab has the same addresses, so several act as one site's appliances behind ECMP.

    `cleanup` is an ExitStack. `nginx` holds the options of Nginx, or is None for no nginx.
    """

    def __init__(self, cleanup, queues=1, mtu=1500, nginx=()):
        self._cleanup = cleanup
        self.folder = cleanup.enter_context(short_folder())
        self.client_side, self.appliance_side, self.backend_side = (
            cleanup.enter_context(contextlib.closing(Namespace(role)))
            for role in ("client", "appliance", "backend"))
        wire(self.client_side, self.appliance_side, self.backend_side, queues, mtu)
        self.client = Client(self.client_side)
        if nginx is not None:
            self.start_nginx(**dict(nginx))

    def start_nginx(self, **options):
        self.nginx = self._serve(Nginx(self.backend_side, self.new_folder(), **options))

    def new_folder(self):
        return pathlib.Path(tempfile.mkdtemp(dir=self.folder))

    def appliance(self, config, **options):
        """An Appliance that is not started yet. The test fails if it later exits uncleanly."""
        appliance = Appliance(self.appliance_side, self.new_folder(), config, **options)
        self._cleanup.callback(appliance.stop)
        return appliance

    def start(self, config, **options):
        appliance = self.appliance(config, **options)
        appliance.start()
        return appliance

    def bridge(self):
        """Puts a kernel bridge in Headgate's place, to see what happens without it."""
        self.appliance_side.ip("link add bridge0 type bridge mcast_snooping 0",
                               "link set outside master bridge0", "link set inside master bridge0",
                               "link set bridge0 up")

    def haproxy(self, **options):
        return self._serve(Haproxy(self.client_side, self.new_folder(), **options))

    def spawn(self, namespace, *command):
        """A background Process that ends with the test at the latest."""
        process = Process(namespace.command(*command), self.new_folder() / "output.log")
        self._cleanup.callback(process.kill)
        return process

    def lose(self, percent):
        """Drops this share of TCP segments in each direction, after they have crossed."""
        self.client_side.lose(percent)
        self.backend_side.lose(percent)

    def _serve(self, server):
        self._cleanup.callback(server.process.kill)
        server.wait_until_ready()
        return server
