"""The metrics, the dashboard and the alert rules.

promtool evaluates the queries on series of known shape, and a real scrape must hold those series.
"""

import contextlib
import http.client
import json
import pathlib
import re

import yaml

from lab import head, run
from lab.terminators import unix_connection

CONFIG = pathlib.Path(__file__).parents[2] / "config"
ALERTS = CONFIG / "prometheus/alerts.yml"
DASHBOARD = CONFIG / "grafana/headgate.json"
METRICS = ("127.0.0.1", 9464)


def rising(per_second):
    return f"0+{per_second * 60:g}x30"


def steady(value):
    return f"{value}+0x30"


# Each series on a host in every kind of trouble, and on a healthy one.
SERIES = {
    'up{job="headgate"}': (steady(0), steady(1)),
    'headgate_requests_total{verdict="allowed"}': (rising(2), rising(100)),
    'headgate_requests_total{verdict="refused"}': (rising(8), rising(1)),
    'headgate_requests_by_way_total{way="wire",verdict="allowed"}': (rising(2), rising(100)),
    'headgate_requests_by_way_total{way="wire",verdict="refused"}': (rising(8), rising(1)),
    'headgate_request_held_seconds_bucket{le="0.5"}': (rising(0), rising(0)),
    'headgate_request_held_seconds_bucket{le="1"}': (rising(3), rising(0)),
    'headgate_request_held_seconds_bucket{le="+Inf"}': (rising(4), rising(0)),
    'headgate_rule_matched_total{rule="api"}': (rising(10), rising(26)),
    'headgate_rule_refused_total{rule="api"}': (rising(8), rising(1)),
    'headgate_rule_matched_total{rule="idle"}': (rising(0), rising(0)),
    'headgate_rule_refused_total{rule="idle"}': (rising(0), rising(0)),
    'headgate_plan_refused_total{rule="api",plan="free"}': (rising(8), rising(1)),
    'headgate_drops_total{reason="banned"}': (rising(5), rising(0)),
    'headgate_drops_total{reason="denied"}': (rising(0), rising(0)),
    'headgate_uninspected_total{reason="table_full"}': (rising(3), rising(0)),
    'headgate_port_link_up{port="inside"}': (steady(0), steady(1)),
    'headgate_port_promiscuous{port="inside"}': (steady(0), steady(1)),
    'headgate_port_receive_packets_total{port="inside"}': (rising(1000), rising(10_000)),
    'headgate_port_receive_missed_total{port="inside"}': (rising(4), rising(1)),
    'headgate_port_transmit_dropped_total{port="inside"}': (rising(2), rising(0)),
    'headgate_worker_busy_seconds_total{worker="0"}': (rising(0.875), rising(0.25)),
    'headgate_worker_busy_seconds_total{worker="1"}': (rising(0.5), rising(0.125)),
    'headgate_table_entries{table="keys"}': (steady(95), steady(10)),
    'headgate_table_capacity_entries{table="keys"}': (steady(100), steady(100)),
    'headgate_table_entries{table="connections"}': (steady(0), steady(0)),
    'headgate_table_capacity_entries{table="connections"}': (steady(0), steady(0)),
    'headgate_decide_events_total{event="malformed"}': (rising(1), rising(0)),
    "headgate_redis_configured{}": (steady(1), steady(1)),
    "headgate_redis_connected{}": (steady(0), steady(1)),
    "headgate_redis_keys_synced_total{}": (rising(0), rising(50)),
    "headgate_redis_exact_calls_total{}": (rising(0), rising(5)),
    "headgate_redis_plan_lookups_total{}": (rising(0), rising(2)),
    "headgate_redis_last_sync_age_seconds{}": (steady(90), steady(0)),
    "headgate_last_reload_ok{}": (steady(0), steady(1)),
    "headgate_failing_deny_files{}": (steady(1), steady(0)),
    'headgate_decision_log_records_total{result="lost"}': (rising(1), rising(0)),
}

SICK, WELL = 'instance="sick"', 'instance="well"'

# For each of a panel's queries, its samples by their labels.
PANELS = {
    "Requests": [{'verdict="allowed"': 102, 'verdict="refused"': 9}],
    "Requests by way in": [{'way="wire"': 111}],
    "Time that requests are held": [{"": 0.833}, {"": 1}],
    "Refusals by rule": [{'rule="api"': 9, 'rule="idle"': 0}],
    "Share refused by rule": [{'rule="api"': 0.25}],
    "Refusals by plan": [{'plan="free"': 9}],
    "Dropped frames": [{'reason="banned"': 5}],
    "Traffic left unread": [{'reason="table_full"': 3}],
    "Frames lost at ports": [{SICK: 4, WELL: 1}, {SICK: 2, WELL: 0}],
    "Busiest worker": [{SICK: 0.875, WELL: 0.25}],
    "Tables in use": [{'table="keys"': 0.95}],
    "Terminators' trouble": [{'event="malformed"': 1}],
    "Hosts and Redis": [{"": 2}, {"": 1}],
    "Load on Redis": [{"": 50}, {"": 5}, {"": 2}],
    "Time since Redis answered": [{SICK: 90, WELL: 0}],
}


def evaluate(folder, cases):
    """`cases` are pairs of a query and its samples, twenty minutes into the series."""
    series = [{"series": name.replace("{", "{" + host + ",", 1), "values": values}
              for name, both in SERIES.items() for host, values in zip((SICK, WELL), both)]
    queries = [{"expr": f"round(1000 * ({query}))", "eval_time": "20m",
                "exp_samples": [{"labels": "{" + labels + "}", "value": round(1000 * value)}
                                for labels, value in samples.items()]}
               for query, samples in cases]
    path = folder / "test.yml"
    path.write_text(yaml.safe_dump({
        "rule_files": [str(ALERTS)],
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": queries}]}))
    run("promtool", "test", "rules", path)


def test_every_dashboard_query_gives_its_figure(tmp_path):
    panels = json.loads(DASHBOARD.read_text())["panels"]
    assert [panel["title"] for panel in panels] == list(PANELS)
    evaluate(tmp_path, [
        (target["expr"].replace("$instance", ".*").replace("$__rate_interval", "5m"), samples)
        for panel in panels
        for target, samples in zip(panel["targets"], PANELS[panel["title"]], strict=True)])


def test_every_alert_fires_once_for_the_host_in_trouble_and_not_for_the_other(tmp_path):
    names = re.findall(r"alert: (\w+)", ALERTS.read_text())
    assert names
    evaluate(tmp_path, [('count by (alertname, instance) (ALERTS{alertstate="firing"})',
                         {f'alertname="{name}",{SICK}': 1 for name in names})])


def start_with_metrics(lab, config):
    lab.appliance_side.ip("link set lo up")
    return lab.start({**config, "metrics": "%s:%d" % METRICS}, driver="af_packet")


def scrape(lab):
    with lab.appliance_side.entered(), contextlib.closing(
            http.client.HTTPConnection(*METRICS, timeout=10)) as connection:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()


def samples_in(metrics):
    return {name: float(value) for name, value in re.findall(r"^(\w.*) (\S+)$", metrics, re.M)}


def test_a_real_scrape_holds_every_series_that_the_dashboard_and_alerts_are_tested_on(lab, redis):
    appliance = start_with_metrics(lab, {
        "redis": {"url": redis.url, "timeout": "10s"},
        "plans": {"limits": {"free": "2/h"}, "default": "free"},
        "rules": [{"name": "api", "key": "header:X-API-Key", "limit": "plan"},
                  {"name": "idle", "match": {"path": "/idle"}, "limit": "1/h"}]})
    assert lab.client.statuses(5, headers={"X-API-Key": "k"}) == [200] * 2 + [429] * 3
    appliance.wait_for_stats(lambda stats: stats["redis"]["connected"], "Redis")
    metrics = scrape(lab)
    run("promtool", "check", "metrics", input=metrics)

    samples = samples_in(metrics)
    assert samples['headgate_requests_total{verdict="refused"}'] == 3
    assert samples['headgate_plan_refused_total{rule="api",plan="free"}'] == 3
    # Prometheus itself makes `up`, and this host has one worker.
    absent = {name.removesuffix("{}") for name in SERIES} - samples.keys()
    assert absent == {'up{job="headgate"}', 'headgate_worker_busy_seconds_total{worker="1"}'}
    queried = set(re.findall(r"headgate_\w+", ALERTS.read_text() + DASHBOARD.read_text()))
    assert queried == {name.partition("{")[0] for name in SERIES} - {"up"} | {"headgate_build_info"}
    assert any(name.startswith("headgate_build_info{") for name in samples)


def test_the_histogram_counts_held_requests_on_the_wire_and_from_terminators(lab, redis):
    terminators = lab.folder / "decide.sock"
    appliance = start_with_metrics(lab, {
        "redis": {"url": redis.url, "timeout": "10s"},
        "decide": {"http": f"unix:{terminators}"},
        "rules": [{"name": "exact", "match": {"path": "/exact"}, "limit": "9/h", "scope": "exact"},
                  {"name": "paced", "match": {"path": "/paced"}, "limit": "1/h", "scope": "local",
                   "algorithm": "leaky_bucket", "queue": 1, "max_delay": "1h"}]})
    appliance.wait_for_stats(lambda stats: stats["redis"]["connected"], "Redis")

    def held(part):
        return samples_in(scrape(lab))["headgate_request_held_seconds_" + part]

    assert lab.client.statuses(3) + lab.client.statuses(1, "/paced") == [200] * 4
    assert held("count") == 0

    assert lab.client.request("/exact").status == 200
    with unix_connection(terminators) as connection:
        connection.sendall(b"GET /check HTTP/1.1\r\nX-Forwarded-For: 192.0.2.7\r\n"
                           b"X-Forwarded-Uri: /exact\r\n\r\n")
        assert connection.recv(999).startswith(b"HTTP/1.1 200")
    assert held("count") == 2

    with lab.client.converse() as client:
        client.send(head("/paced"))
        appliance.wait_for_stats(lambda stats: stats["requests"]["delayed"], "the delay")
    assert held("count") == held('bucket{le="+Inf"}') == 3
    assert held('bucket{le="5"}') <= 2 and 3500 < held("sum") < 3700


def test_stuck_and_garbage_scrapers_harm_nothing(lab, cleanup):
    start_with_metrics(lab, {"rules": [{"name": "r", "limit": "2/h"}]})
    for rubbish in [b"", b"GET /metr", b"\x16\x03\x01\n\n", b"GET /" + b"a" * 50_000] * 50:
        connection = cleanup.enter_context(lab.appliance_side.socket())
        connection.connect(METRICS)
        with contextlib.suppress(ConnectionError):
            connection.sendall(rubbish)
    assert lab.client.statuses(3) == [200, 200, 429]
    assert 'headgate_rule_refused_total{rule="r"} 1\n' in scrape(lab)
