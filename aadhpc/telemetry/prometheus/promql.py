"""Writing PromQL in which values stay text, and finding out what a site's query reads."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.times import DAY, HOUR
from aadhpc.telemetry.nodes import DOMAIN_AND_PORT
from aadhpc.telemetry.source import Filters

_STRING = r""" "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | `[^`]*` """
# `$1` and a regular expression's closing `$` are PromQL's own.
_PLACEHOLDER = r"\$ (?: \$ | [A-Za-z_]\w* | \{[A-Za-z_]\w*\} )"
_TEMPLATE_PART = re.compile(
    rf"(?: (?<![=!<>]) (?P<match> =~ | !~ | != | = ) (?P<space> \s* ) )? (?P<string> {_STRING} )"
    rf"| (?P<comment> \#[^\n]* ) | {_PLACEHOLDER}",
    re.VERBOSE,
)
_TOKEN = re.compile(
    rf"""
      {_STRING}
    | (?: by | without | on | ignoring | group_left | group_right ) \b (?: \s* \( [^)]* \) )?
    | (?: and | or | unless | bool | atan2 | inf | nan ) (?! [\w:] )
    | (?P<elsewhere> @ | offset \s* - )
    | (?: \[ | offset \s ) \s* (?P<duration> [\w.]* ) (?: \s* : [^\]]* )?
    | [a-z_] \w* (?= \s* \( | \s+ (?: by | without ) \b )
    | (?P<selector> (?: (?P<name> [a-z_:][\w:]* ) | (?= \{{ ) ) (?: \s* \{{ (?: {_STRING} | [^}}"'`] )* \}} )? )
    | [\d.] [\w.]*
    | [()]
    """,
    re.VERBOSE | re.IGNORECASE,
)
_AS_REGEX = {"=": "=~", "!=": "!~"}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": HOUR, "d": DAY, "w": 604_800, "y": 31_536_000, "": 1}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)(ms|[smhdwy]|$)")


class Code(str):
    """A placeholder's value that is PromQL already."""


class Aliases(str):
    """A placeholder's value that has several names. A label's matcher takes any, and elsewhere it is the first."""

    names: tuple[str, ...]

    def __new__(cls, names: tuple[str, ...]) -> Self:
        value = super().__new__(cls, names[0])
        value.names = names
        return value


class Reading(NamedTuple):
    """What a query reads. `reach` is how many seconds its ranges and offsets go back from each evaluation."""

    selectors: tuple[str, ...]
    names: tuple[str, ...]
    reach: float
    has_fallback: bool


def matchers(filters: Filters) -> list[str]:
    return [
        f"{_label(label)}={_quoted(values[0])}"
        if len(values) == 1
        else f"{_label(label)}=~{_quoted('|'.join(map(_literally, values)))}"
        for label, values in filters.items()
    ]


def node_matcher(label: str, node: str) -> str:
    """The node, with or without a domain and a port. The empty node is a series without the label."""
    if not node:
        return f'{_label(label)}=""'
    return f"{_label(label)}=~{_quoted(node_pattern(node))}"


def node_pattern(node: str) -> str:
    return _literally(node) + DOMAIN_AND_PORT


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace `$name` and `${name}`, each escaped for where it stands, and drop comments. `$$` is a dollar."""

    def value_of(placeholder: str) -> str:
        if placeholder == "$$":
            return "$"
        if (name := placeholder[1:].strip("{}")) not in values:
            raise InputError(f"${name} is no placeholder. {suggestion(f'${name}', (f'${key}' for key in values))}")
        return values[name]

    def filled(string: str, *, regex: bool) -> str:
        quote = string[0]

        def text_of(placeholder: re.Match[str]) -> str:
            text = value_of(placeholder[0])
            text = _any_name_of(text) if regex and placeholder[0] != "$$" else text
            if quote == "`":
                return text
            return text.replace("\\", "\\\\").replace(quote, f"\\{quote}").replace("\n", "\\n")

        string = re.sub(_PLACEHOLDER, text_of, string, flags=re.VERBOSE)
        # Backticks have no escapes, so they cannot hold every value.
        return _quoted(string[1:-1]) if quote == "`" else string

    def part(found: re.Match[str]) -> str:
        if found["comment"]:
            return ""
        if string := found["string"]:
            match, whole = found["match"] or "", re.fullmatch(_PLACEHOLDER, string[1:-1], re.VERBOSE)
            if whole and len(_names_of(value_of(whole[0]))) > 1:
                match = _AS_REGEX.get(match, match)
            return match + (found["space"] or "") + filled(string, regex=match.endswith("~"))
        value = value_of(found[0])
        if not isinstance(value, Code) and not re.fullmatch("[0-9]+", value):
            raise InputError(f'{found[0]} is the text {value!r}, so write it in quotes: "{found[0]}"')
        return value

    return _TEMPLATE_PART.sub(part, template)


def reading_of(query: str) -> Reading:
    """Only the server judges whether the query is valid; this reads past anything that it does not know."""
    selectors: dict[str, str | None] = {}
    has_fallback = False
    operand, open_groups = 0.0, [0.0]  # the reach of the latest operand, and the longest in each parenthesis
    for token in _TOKEN.finditer(query):
        if token["elsewhere"]:
            raise InputError("`@` and negative offsets would read other jobs' samples; take them out")
        if token["selector"]:
            selectors[token[0]], operand = token["name"], 0
        elif token["duration"] is not None:
            operand += _seconds(token["duration"])
        elif token[0] == "(":
            operand = 0
            open_groups.append(0)
        elif token[0] == ")" and len(open_groups) > 1:
            operand = open_groups.pop()
        has_fallback |= token[0].lower() == "or"
        open_groups[-1] = max(open_groups[-1], operand)
    return Reading(tuple(selectors), tuple(filter(None, selectors.values())), max(open_groups), has_fallback)


def _seconds(duration: str) -> float:
    if not duration or _DURATION_PART.sub("", duration):
        raise InputError(f"{duration!r} is not a duration; write one such as 90s or 2m")
    return sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(duration))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _literally(text: str) -> str:
    """Not `re.escape`, some of whose escapes RE2 refuses."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _names_of(value: str) -> tuple[str, ...]:
    return value.names if isinstance(value, Aliases) else (value,)


def _any_name_of(value: str) -> str:
    names = list(map(_literally, _names_of(value)))
    return f"(?:{'|'.join(names)})" if names[1:] else names[0]


def _label(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else _quoted(name)
