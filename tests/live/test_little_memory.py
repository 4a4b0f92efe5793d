"""Commands that run out of memory say so, and blame the right thing."""

import random

from lab import binary, run


def least_memory_for(*command):
    """In KiB of address space, to within 4 MiB."""
    low, high = 0, 1 << 20
    while high - low > 4096:
        middle = (low + high) // 2
        low, high = (low, middle) if within(middle, *command).returncode == 0 else (middle, high)
    return high


def within(kibibytes, *command):
    return run("prlimit", f"--as={kibibytes << 10}", "--core=0", binary("headgate"), *command,
               check=False)


def test_check_names_the_memory(tmp_path):
    config = tmp_path / "headgate.yaml"
    config.write_text("rules: []")
    enough = least_memory_for("check", "-c", config)
    config.write_text("deny:\n" + "- 192.0.2.1\n" * 400_000)
    result = within(enough, "check", "-c", config)
    assert (result.returncode, "out of memory" in result.stderr) == (1, True), result.stderr


def test_replay_names_the_order_of_a_shuffled_log(tmp_path):
    config, log = tmp_path / "headgate.yaml", tmp_path / "access.log"
    config.write_text("tables: {keys: 1000}\nrules: [{name: r, limit: 1/s}]")
    line = '192.0.2.7 - - [14/Nov/2023:22:13:{:02} +0000] "GET /' + "x" * 4000 + '" 200 1\n'
    log.write_text(line.format(0))
    enough = least_memory_for("replay", "-c", config, log)
    seconds = random.Random(1).choices(range(60), k=10_000)
    log.write_text("".join(map(line.format, seconds)))
    result = within(enough + 4096, "replay", "-c", config, log)
    assert (result.returncode, "sort it by time" in result.stderr) == (1, True), result.stderr
    log.write_text("".join(map(line.format, sorted(seconds))))
    assert within(enough + 4096, "replay", "-c", config, log).returncode == 0
