"""The files that `aad init` writes for the nodes, which run only the probe."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import yaml

from aadhpc.core.config import VERSION, ProbeConfig

FOLDER = "/etc/aadhpc/node"
UNIT, SETTINGS, REQUIREMENTS, SCRIPT = "aadhpc-probe.service", "probe.yaml", "requirements.txt", "install"


def settings_text(probe: ProbeConfig) -> str:
    """Every user of a node can read it, so it has nothing that the probe does not use."""
    used = ProbeConfig(listen=probe.listen, rate=probe.rate)
    if not probe.listen:
        used = msgspec.structs.replace(used, source=probe.source)
    section = dict(_not_defaults(used))
    heading = "# The nodes' part of aadhpc.yaml. `aad init --force` writes it anew.\n"
    return heading + yaml.safe_dump({"version": VERSION, "probe": section}, sort_keys=False)


def secret_files(probe: ProbeConfig) -> list[Path]:
    """Those that the nodes need in order to write to a server."""
    named = () if probe.listen else (probe.source.password_file, probe.source.token_file, probe.source.ca_file)
    return [Path(name) for name in named if name]


def _not_defaults(section: msgspec.Struct) -> Iterator[tuple[str, object]]:
    for key in section.__struct_fields__:
        if (value := getattr(section, key)) != getattr(type(section)(), key):
            yield key, dict(_not_defaults(value)) if isinstance(value, msgspec.Struct) else msgspec.to_builtins(value)
