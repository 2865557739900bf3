"""The files that `aad init` writes for the nodes, which run only the probe."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
import yaml

from aadhpc.core.config import VERSION, Config, ProbeConfig
from aadhpc.core.errors import InputError

FOLDER = "/etc/aadhpc/node"
UNIT, SETTINGS, REQUIREMENTS, SCRIPT = "aadhpc-probe.service", "probe.yaml", "requirements.txt", "install"
# The install script copies only the files that the list names, so one that a site has removed stays out.
RULES, RULES_LIST, _RULES_ON_A_NODE = "rules", "rules.txt", "/etc/aadhpc/probe-rules"
_RULE_FILE = re.compile(r"[^.].*\.yara?", re.IGNORECASE)


def settings_text(config: Config) -> str:
    """Every user of a node can read it, so it has nothing that the probe does not use."""
    probe, rules = config.probe, config.evidence.rules and _RULES_ON_A_NODE
    used = ProbeConfig(listen=probe.listen, rate=probe.rate)
    if not probe.listen:
        used = msgspec.structs.replace(used, source=probe.source)
    sections = {"probe": used, "evidence": msgspec.structs.replace(config.evidence, rules=rules)}
    settings = {name: keys for name, section in sections.items() if (keys := dict(_not_defaults(section)))}
    heading = "# The nodes' part of aadhpc.yaml. `aad init --force` writes it anew.\n"
    return heading + yaml.safe_dump({"version": VERSION} | settings, sort_keys=False)


def site_rules(location: str | None) -> Iterator[tuple[str, str, int]]:
    """The name on a node, the text and the mode of each file."""
    if not location:
        return
    try:
        paths = [place] if (place := Path(location)).is_file() else sorted(place.iterdir())
        for number, path in enumerate((one for one in paths if one == place or _RULE_FILE.fullmatch(one.name)), 1):
            name = re.sub(r"[^\w-]", "_", path.stem, flags=re.ASCII)
            yield f"{number}-{name}.yar", path.read_text("utf-8"), path.stat().st_mode & 0o644
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"cannot copy the rules in {location} for the nodes ({error}); check evidence.rules"
        ) from error


def secret_files(probe: ProbeConfig) -> list[Path]:
    """Those that the nodes need in order to write to a server."""
    named = () if probe.listen else (probe.source.password_file, probe.source.token_file, probe.source.ca_file)
    return [Path(name) for name in named if name]


def _not_defaults(section: msgspec.Struct) -> Iterator[tuple[str, object]]:
    for key in section.__struct_fields__:
        if (value := getattr(section, key)) != getattr(type(section)(), key):
            yield key, dict(_not_defaults(value)) if isinstance(value, msgspec.Struct) else msgspec.to_builtins(value)
