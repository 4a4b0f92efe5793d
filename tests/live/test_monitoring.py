"""The dashboard's queries and the alert rules, evaluated by promtool on series of known shape."""

import json
import pathlib
import re

import yaml

from lab import run

CONFIG = pathlib.Path(__file__).parents[2] / "config"
ALERTS = CONFIG / "prometheus/alerts.yml"
DASHBOARD = CONFIG / "grafana/headgate.json"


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
