"""Runs the soak in rounds. After each the clients rest, so that all counts can be compared."""

import contextlib
import io
import signal
import sys
import time

from lab import Redis
from lab.lab import short_folder

from .sites import Site
from .terminator import Terminator
from .traffic import Gate
from .verdict import Round, Verdict

ROUNDS = 10
# Late, so that the first processes run for long enough to show a leak.
RESTART_ROUND, CRASH_ROUND = 8, 9
RESTARTS = 3
LONGEST_OUTAGE = 3  # Seconds.


def stop(site):
    with contextlib.redirect_stdout(io.StringIO()):
        site.appliance.stop()  # Unless the exit is clean, it fails with the log.


def disturb(number, sites, redis, seconds):
    """Takes about `seconds`. Returns, by site, when a new process was ready."""
    restarted = {}
    end = time.monotonic() + seconds
    outage = min(seconds / 4, LONGEST_OUTAGE)
    if number == RESTART_ROUND:
        for site in sites * RESTARTS:
            time.sleep(outage / len(sites))
            stop(site)
            site.appliance.start()
            restarted[site] = time.monotonic()
    elif number == CRASH_ROUND:
        for site in sites:
            site.appliance.kill()
        time.sleep(outage)
        for site in sites:
            site.appliance.start()
            restarted[site] = time.monotonic()
    elif number % 2 == 1:
        time.sleep(outage)
        redis.stop()
        time.sleep(outage)
        redis.start()
    for reloads_left in range(3, 0, -1):
        time.sleep(max(end - time.monotonic(), 0) / (reloads_left + 1))
        for site in sites:
            site.reload()
    for site in sites:
        site.wait_for_redis()
    time.sleep(max(end - time.monotonic(), 0))
    return restarted


def soak(cleanup, seconds):
    redis = Redis(cleanup.enter_context(short_folder()))
    cleanup.callback(redis.stop)
    redis.start()
    gate = Gate()
    bridges = [Site(cleanup, "plain appliance", redis, gate, changes_streams=False),
               Site(cleanup, "appliance with on_allowed and keep_alive", redis, gate, True)]
    terminator = Terminator(cleanup, redis, gate)
    sites = [*bridges, terminator]
    readings = {site: site.read() for site in sites}
    rounds = {site: [] for site in sites}
    for number in range(1, ROUNDS + 1):
        began = time.monotonic()
        gate.open()
        time.sleep(min(seconds / ROUNDS / 8, 1))
        restarted = disturb(number, sites, redis, began + seconds / ROUNDS - time.monotonic())
        gate.close()
        length = time.monotonic() - began
        for site in sites:
            before, readings[site] = readings[site], site.read()
            rounds[site].append(Round(before, readings[site], length, restarted.get(site),
                                      crashed=number == CRASH_ROUND))
        print(f"round {number} of {ROUNDS}, {length:.1f} s: " + "; ".join(
            f"{len(reading.exchanges)} requests, {reading.resident_kib} KiB"
            for reading in readings.values()), flush=True)

    for site in sites:
        stop(site)
    verdict = Verdict()
    for site in bridges:
        verdict.judge_site(site, rounds[site])
    verdict.judge_terminator(terminator, rounds[terminator])
    verdict.judge_fleet(rounds.values())
    return verdict.passed


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as cleanup:
        passed = soak(cleanup, float(sys.argv[1]) * 60)
        with contextlib.redirect_stdout(io.StringIO()):  # The lab prints its servers' logs.
            cleanup.close()
    print(f"\nThe soak {'passed' if passed else 'FAILED'}.")
    return 0 if passed else 1


sys.exit(main())
