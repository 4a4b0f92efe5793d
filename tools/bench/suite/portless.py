"""What runs without ports: Google Benchmark cases, the XDP program, and replay."""

import json
import time

from .programs import output_of
from .trial import HEADGATE, MICROBENCH, TESTED_CPU, XDP_DROP_COST, Sample, Setting, Trial, require


def _microbench(setting: Setting, pattern: str, cpu: int | None) -> Sample:
    """Cycles of the time-stamp counter for each case, and its rate where it gives one."""
    report = json.loads(output_of(
        [setting.build / MICROBENCH, f"--benchmark_filter={pattern}", "--benchmark_format=json",
         f"--benchmark_min_time={setting.seconds / 10}"], cpu))
    sample = {}
    for case in report["benchmarks"]:
        parts = case["name"].split("/")
        name = "/".join(part for part in parts if not part.startswith(("iterations:", "real_time")))
        require(not case.get("error_occurred"), f"{name}: {case.get('error_message')}")
        sample[name] = case["real_time"] * report["context"]["mhz_per_cpu"] / 1000
        if "items_per_second" in case:
            sample[f"{name}/per_second"] = case["items_per_second"]
    return sample


def _stages(setting: Setting) -> Sample:
    return _microbench(setting, "^(frame|connection|scan|decide_requests|bucket/token_bucket|"
                                "engine/(make_frames|fleet_api|keepalive_(few|many)|flood))(/|$)",
                       TESTED_CPU)


def _xdp(setting: Setting) -> Sample:
    sample: Sample = json.loads(output_of([setting.build / XDP_DROP_COST], TESTED_CPU))
    return sample


_COMBINED_LINE = ('{client} - - [{stamp}] "GET /api/v1/items?page=2 HTTP/1.1" 200 512 '
                  '"http://www.example.test/" "Mozilla/5.0 (X11; Linux x86_64)"\n')
_JSON_LINE = ('{{"time_local":"{stamp}","remote_addr":"{client}","remote_user":"",'
              '"request":"GET /api/v1/items?page=2 HTTP/1.1","status":200,"body_bytes_sent":512,'
              '"http_referer":"http://www.example.test/",'
              '"http_user_agent":"Mozilla/5.0 (X11; Linux x86_64)"}}\n')


def _replay(setting: Setting, line: str) -> Sample:
    """10,000 clients send 100 requests each within 1,000 seconds, and may send 60 a day."""
    clients, each, allowed = 10_000, 100, 60
    log, config = setting.folder / "access.log", setting.folder / "rules.yaml"
    config.write_text(f"rules: [{{name: r, algorithm: fixed_window, limit: {allowed}/day}}]")
    with open(log, "w") as file:
        for second in range(clients * each // 1000):
            stamp = f"14/Nov/2023:12:{second // 60:02}:{second % 60:02} +0000"
            first = second * 1000 % clients
            file.writelines(line.format(client=f"198.18.{client >> 8}.{client & 255}", stamp=stamp)
                            for client in range(first, first + 1000))
    began = time.monotonic()
    report = output_of([setting.build / HEADGATE, "replay", "-c", config, log, "--json"],
                       TESTED_CPU)
    taken = time.monotonic() - began
    counts = json.loads(report)["requests"]
    require((counts["seen"], counts["allowed"]) == (clients * each, clients * allowed),
            f"wrong decisions: {counts}")
    return {"per_second": clients * each / taken}


STAGES = Trial("stages", _stages, (MICROBENCH,), most_rounds=3)
WORKERS = Trial("workers", lambda s: _microbench(s, "^engine/workers/", None), (MICROBENCH,),
                most_rounds=5)
XDP = Trial("xdp", _xdp, (XDP_DROP_COST,), most_rounds=1)
REPLAY = Trial("replay", lambda s: _replay(s, _COMBINED_LINE), (HEADGATE,), most_rounds=3)
REPLAY_JSON = Trial("replay-json", lambda s: _replay(s, _JSON_LINE), (HEADGATE,), most_rounds=3)
