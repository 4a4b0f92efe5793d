"""The soak's third host: HAProxy ends TLS and asks Headgate, which shares the others' limits."""

import http.client
import random
import ssl
import threading
import time

from lab import Conversation, Lab, terminators

from .sites import Reading, settings
from .traffic import PATIENCE, Exchange

RULES = ("open", "global", "exact")


class Terminator:
    name = "HAProxy that asks Headgate"

    def __init__(self, cleanup, redis, gate):
        self._redis, self._gate = redis, gate
        self._reloads = self._paths_read = 0
        self.exchanges = []
        self._lab = Lab(cleanup, nginx=None)
        self._lab.bridge()
        self._site = terminators.Site(self._lab, cleanup, "haproxy", self._config())
        self.appliance = self._site.headgate
        self.wait_for_redis()
        self._callers = [threading.Thread(target=self._call, args=(rule,), daemon=True)
                         for rule in RULES]
        for caller in self._callers:
            caller.start()

    def _config(self):
        return settings(self._lab.folder, self._redis, self._reloads)

    def reload(self):
        self._reloads += 1
        self.appliance.reload(self._config())

    def wait_for_redis(self):
        self.appliance.wait_for_stats(lambda stats: stats["redis"]["connected"], "Redis", 30)

    def read(self):
        assert all(caller.is_alive() for caller in self._callers), "a client has crashed"
        paths = self._site.app.paths[self._paths_read:]
        self._paths_read += len(paths)
        exchanges, self.exchanges = self.exchanges, []
        return Reading(self.appliance.stats(), self.appliance.process.resident_kib(), exchanges,
                       [int(path.split("?")[1]) for path in paths])

    def _call(self, rule):
        """Asks again and again, on a new connection after every 50 requests."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        dice = random.Random(rule)
        while True:
            connection = context.wrap_socket(self._lab.client.connect(port=443, timeout=PATIENCE))
            with Conversation(connection) as client:
                for _ in range(50):
                    with self._gate.passed():
                        if not self._ask(client, Exchange("through HAProxy", f"/{rule}/")):
                            break
                    time.sleep(dice.uniform(0, 0.1))

    def _ask(self, client, exchange):
        """Returns whether the connection goes on."""
        self.exchanges.append(exchange)
        try:
            response = client.get(f"{exchange.path}?{exchange.number}")
        except (OSError, http.client.HTTPException) as error:
            exchange.error = repr(error)
            return False
        exchange.status = response.status
        exchange.corrupt = response.status == 200 and response.body != b"ok"
        return response.headers["Connection"] != "close"
