"""Reading a YAML file of settings, within limits on its size and on what its aliases expand to."""

import re
from pathlib import Path
from typing import Any

import yaml

from aadhpc.core.errors import InputError, first_line

MAX_BYTES = 256 << 10
_MAX_EXPANDED = 4 * MAX_BYTES
_MAX_DEPTH = 50
# YAML 1.1 reads 010 as 8 and 1:30 as 90. Nobody who writes a tag or an account's name that way means it.
_ONLY_LOOKS_LIKE_A_NUMBER = re.compile(r"[-+]?(0[\d_]+|\d[\d_]*(:\d+)+(\.\d*)?)")
_NO_BREAK_SPACES = re.compile(rb"(?m)(?:^|(?<=:))(?: |\xc2\xa0)+")
_PLAIN_WORDS = {
    "character '\\t'": "it has a tab; use spaces",
    "character '`'": "it has a backtick; remove the ``` lines",
}


class _Loader(yaml.SafeLoader):
    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._depth = self._expanded = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Counts values and characters as if each alias were written out, before anything is built from them."""
        event, before = self.peek_event(), self._expanded  # type: ignore[no-untyped-call]
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise _refusal(f"it is nested more than {_MAX_DEPTH} deep", event.start_mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._expanded += 1 + len(getattr(event, "value", ""))
            self._sizes[node] = self._expanded - before
        elif node in self._sizes:
            self._expanded += self._sizes[node]
        else:
            raise _refusal("an alias contains itself", event.start_mark)
        if self._expanded > _MAX_EXPANDED:
            raise _refusal(f"its aliases expand to more than {_MAX_EXPANDED >> 20} MiB", event.start_mark)
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        as_text = kind is yaml.ScalarNode and _ONLY_LOOKS_LIKE_A_NUMBER.fullmatch(value)
        return self.DEFAULT_SCALAR_TAG if as_text else super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML keeps the last of two equal keys, which would drop a whole section without a word."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _refusal(f"{key.value!r} is set twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _refusal(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _with_plain_spaces(content: bytes) -> bytes:
    """Text copied from a web page has no-break spaces, which YAML would take as part of a key or a value."""
    return _NO_BREAK_SPACES.sub(lambda found: found[0].replace(b"\xc2\xa0", b" "), content)


def read_yaml(path: Path, what: str) -> object:
    """Messages call the file `what`. An empty one is an empty mapping."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(
                f"{path} is over {MAX_BYTES >> 10} KiB, the limit for {what}; check that it is the right file"
            )
        settings = yaml.load(_with_plain_spaces(content), _Loader)
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = next((plain for sign, plain in _PLAIN_WORDS.items() if sign in str(error.problem)), error.problem)
        raise InputError(f"{path}{line}: not valid YAML: {problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not UTF-8 text: {first_line(error)}") from error
    except ValueError as error:
        raise InputError(f"{path} has a date or a number that cannot be read: {first_line(error)}") from error
    return {} if settings is None else settings
