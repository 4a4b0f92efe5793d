"""`headgate run` in the appliance namespace, and headgatectl to talk to it."""

import json
import os
import pathlib
import re

import yaml

from .process import Process, run

DRIVERS = ["af_xdp", "af_packet"]

_BUILD = pathlib.Path(
    os.environ.get("HEADGATE_BUILD") or pathlib.Path(__file__).parents[3] / "build").resolve()


def binary(name):
    """The path of `headgate` or `headgatectl`."""
    for folder in (".", "src/main", "tools", "tools/headgatectl"):
        if (_BUILD / folder / name).is_file():
            return _BUILD / folder / name
    raise AssertionError(f"{_BUILD} holds no {name}; build it, or set HEADGATE_BUILD")


class Appliance:
    """A configuration is a dict or YAML text. What it leaves out, the lab fills in: the ports, the
    workers, the control socket, and small tables for a quick start."""

    def __init__(self, namespace, folder, config, driver="af_xdp", workers=1, env=None):
        self._namespace = namespace
        self._env = {**os.environ, **(env or {})}
        self.folder = folder
        self.config_path = folder / "headgate.yaml"
        self.socket_path = folder / "control.sock"
        self.process = None
        cpus = sorted(os.sched_getaffinity(0))
        assert len(cpus) >= workers, f"{workers} workers need as many CPUs"
        self._defaults = {
            "ports": {side: {"interface": side, "driver": driver}
                      for side in ("outside", "inside")},
            "workers": cpus[-workers:],
            "control_socket": str(self.socket_path),
            "tables": {"connections": 65536, "keys": 65536},
        }
        self.configure(config)

    def configure(self, config):
        """Writes the file, for the next start or reload."""
        merged = dict(self._defaults)
        for key, value in (yaml.safe_load(config) if isinstance(config, str) else config).items():
            merged[key] = {**merged[key], **value} if key in ("ports", "tables") else value
        self.config_path.write_text(yaml.safe_dump(merged, sort_keys=False))

    def start(self):
        """Returns once it forwards. It may follow stop() or kill()."""
        self.process = Process(
            self._namespace.command(binary("headgate"), "run", "-c", self.config_path),
            self.folder / "headgate.log", self._env)
        try:
            self.process.wait_until(lambda: re.search(r"\bready\b", self.log()), "ready")
        except BaseException:
            self.kill()
            raise

    def stop(self):
        """Fails unless it was still running, and stops with status 0."""
        process, self.process = self.process, None
        if process:
            was_running = process.running
            status = process.stop()
            print(process.log())
            assert was_running, f"headgate ended by itself, with {status}:\n{process.log()}"
            assert status == 0, f"headgate stopped with {status}:\n{process.log()}"

    def kill(self):
        """A crash. It also acknowledges an exit that the test has brought about."""
        process, self.process = self.process, None
        return process.kill()

    def log(self):
        return (self.folder / "headgate.log").read_text(errors="replace")

    def command(self, name, *arguments, **options):
        """Runs another `headgate` command, such as doctor, on this file and these interfaces."""
        return run(*self._namespace.command(
            binary("headgate"), name, "-c", self.config_path, *arguments), env=self._env, **options)

    def ctl(self, *arguments, **options):
        """Returns headgatectl's CompletedProcess."""
        return run(binary("headgatectl"), "-s", self.socket_path, *arguments, **options)

    def ask(self, *arguments):
        """Returns headgatectl's parsed --json answer."""
        return json.loads(self.ctl(*arguments, "--json").stdout)

    def stats(self):
        return self.ask("stats")

    def wait_for_stats(self, holds, what, timeout=10):
        self.process.wait_until(lambda: holds(self.stats()), what, timeout)

    def reload(self, config):
        self.configure(config)
        self.ctl("reload")
