"""Changing keys in the text of a configuration, so that its comments stay."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from aadhpc.core.config import Config, load_config


def with_keys(text: str, keys: Mapping[str, str | None]) -> str:
    """`keys` are written as `section.key`, and None unsets one."""
    for dotted, value in keys.items():
        section, key = dotted.split(".")
        wanted = _sections(text)
        entries = wanted.get(section) or {}
        entries = {"location": entries} if isinstance(entries, str) else entries
        if entries.get(key) == value:
            continue
        wanted[section] = {name: one for name, one in (entries | {key: value}).items() if one is not None} or None
        text = _edited(text, section, key, value)
        try:
            as_meant = _sections(text) == wanted
        except yaml.YAMLError:
            as_meant = False
        if not as_meant:  # laid out in some other way than the example
            text = yaml.safe_dump(wanted, sort_keys=False)
    return text


def config_of(text: str) -> Config:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "aadhpc.yaml")).write_text(text)
        return load_config(path)


def _sections(text: str) -> dict[str, Any]:
    return yaml.safe_load(text) or {}


def _edited(text: str, section: str, key: str, value: str | None) -> str:
    if not (block := re.search(rf"^{section}:.*\n((?:[ \t].*\n|\n)*)", text, re.MULTILINE)):
        return f"{text.rstrip()}\n\n{section}:\n  {_line(key, value)}"
    body = block[1]
    old = re.search(rf"^  ({key}:.*\n)", body, re.MULTILINE) or re.search(rf"^  # ({key}:.*\n)", body, re.MULTILINE)
    new = f"  # {old[1]}" if old and value is None else f"  {_line(key, value)}"
    body = body[: old.start()] + new + body[old.end() :] if old else new + body
    return text[: block.start(1)] + body + text[block.end(1) :]


def _line(key: str, value: str | None) -> str:
    return yaml.safe_dump({key: value}, width=10_000)
