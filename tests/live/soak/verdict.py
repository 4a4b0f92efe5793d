"""Holds the readings of a soak against what Headgate promises."""

import collections
import dataclasses
import itertools

from .sites import BURST, RATE, WORKERS, Reading
from .traffic import HABITS

# At rest, each worker may hold 32 spare buffers, and each queue a burst that was sent.
KEPT_BUFFERS = WORKERS * 32 + 4 * 32
MEMORY_GROWTH_KIB = 2048
WARM_UP_ROUNDS = 2


@dataclasses.dataclass
class Round:
    """What one site did between two rests."""
    before: Reading
    after: Reading
    seconds: float
    # If the process was stopped or killed: the time by which the last new one had started.
    restarted: float | None
    crashed: bool

    def counted(self, *path):
        """How far a counter rose. A process takes its statistics with it."""
        def value(stats):
            for name in path:
                stats = stats[name]
            return stats
        return value(self.after.stats) - (0 if self.restarted else value(self.before.stats))

    @property
    def admitted(self):
        return self.counted("requests", "allowed") + self.counted("requests", "delayed")

    @property
    def served(self):
        """By the backend, less those that Headgate could not read."""
        hidden = {exchange.number for exchange in self.after.exchanges if exchange.rule == "tls"}
        return sum(number not in hidden for number in self.after.served)


class Verdict:
    def __init__(self):
        self.passed = True

    def check(self, holds, text, examples=()):
        self.passed &= bool(holds)
        print(f"  {'ok    ' if holds else 'FAILED'}  {text}")
        for example in examples[:5]:
            print(f"            {example}")

    def judge_site(self, site, rounds):
        print(f"\n{site.name}")
        exchanges = [exchange for each in rounds for exchange in each.after.exchanges]
        self._variety(site, rounds, exchanges)
        self._bytes(exchanges)
        self._answers(site, rounds, exchanges)
        self._log(rounds, exchanges)
        self._counts(rounds)
        self._buffers(rounds)
        self._memory(rounds)

    def judge_terminator(self, terminator, rounds):
        print(f"\n{terminator.name}")
        exchanges = [exchange for each in rounds for exchange in each.after.exchanges]
        statuses = collections.Counter(exchange.status for exchange in exchanges)
        wrong = [exchange for exchange in exchanges if exchange.corrupt
                 or exchange.status not in ((200,) if exchange.rule == "open" else (200, 429))]
        self.check(not wrong and statuses[200] and statuses[429],
                   f"answers: {statuses[200]} served, {statuses[429]} refused, {len(wrong)} broken "
                   "or wrongly refused", wrong)
        self._log(rounds, exchanges)
        self._counts(rounds)
        self._memory(rounds)

    def _variety(self, site, rounds, exchanges):
        kinds = {exchange.kind for exchange in exchanges if exchange.status in (200, 201)}
        hosts = collections.Counter(site.connections)
        delayed, refused = (sum(each.counted("requests", name) for each in rounds)
                            for name in ("delayed", "refused"))
        lost = site.lost_before_the_appliance()
        self.check(kinds == {habit.kind for habit in HABITS} and len(hosts) == 2
                   and delayed and refused and lost and any(each.in_chunks for each in exchanges),
                   f"traffic: {len(exchanges)} requests on {hosts.total()} connections, "
                   f"{delayed} delayed, {refused} refused; {lost} segments lost before the "
                   "appliance")
        if site.changes_streams:
            calm = [each for each in rounds if not each.restarted]
            added, kept = (sum(each.counted("events", name) for each in calm)
                           for name in ("quota_headers_added", "reply_kept_connection"))
            seen = sum(exchange.has_quota and exchange.status != 429
                       for each in calm for exchange in each.after.exchanges)
            self.check(kept and 0 < added == seen, f"changed streams: {added} responses were given "
                       f"quota headers, clients saw {seen}; {kept} refusals kept their connection")

    def _bytes(self, exchanges):
        corrupt = [exchange for exchange in exchanges if exchange.corrupt]
        down, up = (sum(exchange.size for exchange in exchanges if exchange.status == status) / 1e6
                    for status in (200, 201))
        self.check(not corrupt, f"bodies: {len(corrupt)} corrupt in {down:.0f} MB down and "
                   f"{up:.0f} MB up", corrupt)

    def _answers(self, site, rounds, exchanges):
        # While no process runs, nobody repeats a lost 429 whose backend is already reset. After a
        # crash a changed connection is reset, at once and not by a time-out.
        excused = {exchange.number for each in rounds if each.restarted
                   for exchange in each.after.exchanges
                   if exchange.error and (exchange.kind == "limited" or (
                       each.crashed and site.changes_streams and "Timeout" not in exchange.error
                       and exchange.connected < each.restarted))}
        wrong = [exchange for exchange in exchanges if exchange.number not in excused and (
            exchange.error or exchange.status not in (
                (200, 201, 429, None) if exchange.kind == "limited" else (200, 201))
            or exchange.status == 429 and exchange.rule == "open")]
        self.check(not wrong, f"answers: {len(wrong)} broken or wrongly refused, apart from "
                   f"{len(excused)} that a restart or the crash may break", wrong)

    def _log(self, rounds, exchanges):
        logged = collections.Counter(number for each in rounds for number in each.after.served)
        odd = [exchange for exchange in exchanges if not exchange.error
               and logged[exchange.number] != (exchange.status in (200, 201))]
        self.check(not odd, f"the backend's log: {len(odd)} requests that it shows otherwise than "
                   "their client saw them", odd)

    def _counts(self, rounds):
        self._exact_counts([each for each in rounds if not each.restarted])
        for each in rounds:
            if each.restarted:
                self._counts_after_restart(each)

    def _exact_counts(self, rounds):
        def told(each):
            return sum(exchange.status == 429 for exchange in each.after.exchanges)

        for name, ours, theirs, witness in [
            ("admitted", lambda each: each.admitted, lambda each: each.served, "served"),
            ("refused", lambda each: each.counted("requests", "refused"), told, "clients saw"),
        ]:
            pairs = [(ours(each), theirs(each)) for each in rounds]
            unequal = [pair for pair in pairs if pair[0] != pair[1]]
            self.check(not unequal, f"counts in {len(rounds)} rounds without a restart: {name} "
                       f"{sum(map(ours, rounds))}, {witness} {sum(map(theirs, rounds))}", unequal)

    def _counts_after_restart(self, each):
        # The old process or the bypass may have carried whatever was sent before the restart.
        early = sum(exchange.began < each.restarted for exchange in each.after.exchanges
                    if exchange.rule != "tls")
        missing = each.served - each.admitted
        self.check(missing <= early and each.admitted > 0,
                   f"the round of the {'crash' if each.crashed else 'restarts'}: {each.served} "
                   f"served, {each.admitted} admitted by the last process; the other {missing} are "
                   f"among the {early} sent before it ran")

    def _buffers(self, rounds):
        at_start = rounds[0].before.stats["tables"]["buffers"]["used"]
        most = max(each.after.stats["tables"]["buffers"]["used"] for each in rounds)
        self.check(most <= at_start + KEPT_BUFFERS,
                   f"buffers in use at rest: {at_start} at the start, at most {most} later")

    def _memory(self, rounds):
        # Of the first process. A later one also touches the tables for picking connections up.
        first = itertools.takewhile(lambda each: not each.restarted, rounds[WARM_UP_ROUNDS - 1:])
        kib = [each.after.resident_kib for each in first]
        self.check(max(kib) <= kib[0] + MEMORY_GROWTH_KIB,
                   f"resident memory: {kib[0]} KiB after round {WARM_UP_ROUNDS}, at most "
                   f"{max(kib)} in the next {len(kib) - 1}")

    def judge_fleet(self, rounds_by_site):
        print("\nall three")
        calm = [hosts for hosts in zip(*rounds_by_site) if not hosts[0].restarted]
        seconds = sum(hosts[0].seconds for hosts in calm)
        for scope in ("global", "exact"):
            admitted = sum(exchange.rule == scope and exchange.status in (200, 201)
                           for hosts in calm for each in hosts for exchange in each.after.exchanges)
            # In each round the bucket may start full, and so may each host's when Redis is down.
            bound = round(RATE * seconds) + (1 + len(rounds_by_site)) * BURST * len(calm)
            self.check(0 < admitted <= bound,
                       f"{scope} limit of {RATE}/s in the {seconds:.0f} s of rounds without a "
                       f"restart: {admitted} admitted, of at most {bound}")
