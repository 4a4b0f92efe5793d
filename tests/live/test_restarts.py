"""What `state_dir` keeps across a stop or a crash."""

import concurrent.futures
import random
import threading

import pytest

from lab import head, wait_until

KEY = {"X-API-Key": "k"}
QUOTA = {"name": "api", "key": "header:X-API-Key", "limit": "100/month"}


def remaining(appliance, key="k", rule="api"):
    return appliance.ask("show", rule, key)["remaining"]


class Customer:
    """Downloads, uploads and is refused on one connection, which must never break."""

    def __init__(self, name, conversation):
        self._client = conversation
        self._dice = random.Random(name)
        self.name = name
        self.charged = self.turns = 0

    def run(self, done):
        path = f"/files/{self.name}"
        while not done.wait(0.02):
            content = self._dice.randbytes(self._dice.choice([10, 3000, 200_000]))
            self._ask(head(path, "PUT", {"X-API-Key": self.name, "Content-Length": len(content)})
                      + content)
            is_intact = self._ask(head(path, headers={"X-API-Key": self.name})).body == content
            assert is_intact
            assert self._client.get("/once").status == 429
            self.turns += 1

    def _ask(self, request):
        self._client.send(request)
        response = self._client.response()
        self.charged += 1
        assert response.status < 300 and "RateLimit-Remaining" in response.headers
        return response


def test_twenty_restarts_under_load_break_no_connection_and_forget_no_count(new_lab, cleanup):
    lab = new_lab(queues=2)
    appliance = lab.start({
        "state_dir": str(lab.new_folder()), "response": {"on_allowed": True, "keep_alive": True},
        "rules": [{"name": "once", "match": {"path": "/once"}, "limit": "1/month"},
                  {**QUOTA, "match": {"path": "/files/*"}, "limit": "1000000/month"}]}, workers=2)
    assert lab.client.request("/once").status == 200
    customers = [Customer(f"key{n}", cleanup.enter_context(lab.client.converse(timeout=60)))
                 for n in range(8)]
    done = threading.Event()

    def connect_again_and_again():
        while not done.wait(0.005):
            assert lab.client.request(timeout=60).body == b"ok\n"

    def wait_for_a_turn_of_each():
        turns = [customer.turns for customer in customers]
        wait_until(lambda: any(run.done() for run in runs) or all(
            each.turns > had for each, had in zip(customers, turns)), "every client's turn", 90)

    with concurrent.futures.ThreadPoolExecutor(len(customers) + 1) as pool:
        runs = [pool.submit(customer.run, done) for customer in customers]
        runs.append(pool.submit(connect_again_and_again))
        try:
            for _ in range(20):
                wait_for_a_turn_of_each()
                appliance.stop()
                appliance.start()
        finally:
            done.set()
        for run in runs:
            run.result()
    for customer in customers:
        assert remaining(appliance, customer.name) == 1_000_000 - customer.charged


def test_a_changed_connection_is_reset_if_the_number_of_workers_differs(lab):
    config = {"state_dir": str(lab.new_folder()), "response": {"on_allowed": True},
              "rules": [QUOTA]}
    first = lab.start(config, workers=2)
    with lab.client.converse() as client:
        assert "RateLimit-Remaining" in client.get(headers=KEY).headers
        first.stop()
        second = lab.start(config)
        with pytest.raises(ConnectionResetError):
            client.get(headers=KEY)
    assert "saved by 2 workers, not 1" in second.log()
    assert remaining(second) == 99


def test_a_crash_keeps_counts_and_bans_as_of_the_last_save(lab):
    state = lab.new_folder() / "state"
    appliance = lab.start({"state_dir": str(state), "rules": [QUOTA]})
    assert lab.client.statuses(7, headers=KEY) == [200] * 7
    appliance.ctl("ban", "10.80.0.11", "--for", "1h")
    for _ in range(3):  # The second save from now began after all of that.
        last = (state / "counts").exists() and (state / "counts").stat().st_mtime_ns
        wait_until(lambda: (state / "counts").exists()
                   and (state / "counts").stat().st_mtime_ns != last, "a save")
    appliance.kill()
    appliance.start()
    assert remaining(appliance) == 93
    assert [ban["address"] for ban in appliance.ask("bans")["bans"]] == ["10.80.0.11"]


def test_a_shared_count_outlasts_a_restart_of_headgate_and_then_of_redis(lab, redis):
    config = {"redis": {"url": redis.url, "timeout": "10s"}, "rules": [QUOTA]}
    appliance = lab.start({**config, "state_dir": str(lab.new_folder())}, driver="af_packet")
    assert lab.client.statuses(60, headers=KEY) == [200] * 60
    assert "has no persistence" in appliance.command("doctor", check=False).stdout
    appliance.stop()
    appliance.start()
    assert remaining(appliance) == 40
    redis.stop()
    redis.start()
    wait_until(lambda: redis.call("KEYS", "*}:" + "?" * 32), "the count to be offered")
    appliance.stop()

    # A host without any state of its own finds it in Redis.
    other = lab.start(config, driver="af_packet")
    assert lab.client.request(headers=KEY).status == 200
    wait_until(lambda: other.stats()["redis"]["keys_synced"], "the key to be reconciled")
    assert remaining(other) == 39
