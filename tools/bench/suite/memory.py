"""What a connection and a key cost, by how the process grows when full tables are added."""

from . import memif
from .loads import Load, two_rules
from .trial import Sample, Setting, Trial, require

_SMALL = 4096


def _filled(setting: Setting, connections: int, keys: int) -> Sample:
    """Every connection has had one request, and is idle."""
    load = Load(connections=connections, keys=keys, exchanges=connections)
    sample = memif.through_headgate(setting, load, {
        **two_rules(limit="1/h", burst=10_000),  # So that no key is full again, and forgotten.
        "tables": {"connections": connections, "keys": keys}})
    require(sample["connections"] >= 0.99 * connections and sample["keys"] >= 0.99 * keys,
            f"tables for {connections} connections and {keys} keys hold too few: {sample}")
    return sample


def tables_of(entries: int) -> Trial:
    def run(setting: Setting) -> Sample:
        small = _filled(setting, _SMALL, _SMALL)
        wide = _filled(setting, entries, _SMALL)
        full = _filled(setting, entries, entries)

        def each(more: Sample, fewer: Sample, table: str) -> float:
            return (more["private_bytes"] - fewer["private_bytes"]) / (more[table] - fewer[table])

        return {"connection": each(wide, small, "connections"), "key": each(full, wide, "keys"),
                "total_mib": full["private_bytes"] / (1 << 20)}

    return Trial(f"memory/{entries}", run, memif.PROGRAMS, most_rounds=1)
