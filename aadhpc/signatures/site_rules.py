"""Reads a site's own YARA rules. YARA refuses a whole file for one bad rule, so the bad ones are found and left out."""

import io
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import yara

from aadhpc.core.errors import first_line

PLACES = ("memory", "script")

# Comments, strings and regular expressions are matched only to step over them.
_STATEMENT = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | "(?:\\.|[^"\\\n])*" | /(?:\\.|[^/\\\n])+/
    | (?<![\w$.])(?P<start> (?:(?:private|global)\s+)* rule\s+(?P<name>\w+) | (?:import|include)(?=\s*") )""",
    re.VERBOSE | re.DOTALL,
)
_LINE_AND_CAUSE = re.compile(r"line (\d+): (.*)")
# YARA reports these as the end of the file.
_UNREADABLE = "a string is not closed or has a bad escape, or there is a character such as a curly quote outside one"


def compiled(sources: dict[str, str]) -> yara.Rules:
    """Rules keep 8 MB of the compiler's memory, unless they are saved and loaded again."""
    saved = io.BytesIO()
    yara.compile(sources=sources).save(file=saved)
    return yara.load(file=io.BytesIO(saved.getvalue()))


def read_site_rules(location: Path) -> tuple[yara.Rules | None, list[str]]:
    """The rules that work, and a sentence on each that does not."""
    problems: list[str] = []
    try:
        paths = [location] if location.is_file() else sorted(filter(_is_rule_file, location.iterdir()))
    except OSError as error:
        return None, [f"{location}: cannot read the site's rules: {error.strerror}"]
    if not paths:
        return None, [f"{location} holds no file named *.yar or *.yara"]
    sources: dict[str, str] = {}
    for path in paths:
        try:
            sources[f"file{len(sources)}"] = _good_part(path, path.read_text("utf-8-sig"), problems)
        except OSError as error:
            problems.append(f"{path}: cannot read it: {error.strerror}")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            problems.append(f"{path}, line {line}: this is not UTF-8, so the file is left out; save it as UTF-8")
    return (compiled(sources) if sources else None), problems


def _is_rule_file(path: Path) -> bool:
    return path.suffix.lower() in (".yar", ".yara") and not path.name.startswith(".")


def _good_part(path: Path, source: str, problems: list[str]) -> str:
    if not _fault(source):
        return source
    good, names = "", set()
    for line, name, statement in _statements(source):
        # Alone is quicker, but a rule may need an import or an earlier rule.
        if (name in names or _fault(statement)) and (fault := _fault(good + statement)):
            if located := _LINE_AND_CAUSE.fullmatch(fault):
                # For a rule that is unfinished, YARA names no line, or one past its end.
                line += max(0, min(int(located[1]) - 1 - good.count("\n"), statement.rstrip().count("\n")))
                fault = located[2]
                if "unexpected end of file" in fault:
                    fault = _UNREADABLE if int(located[1]) else "it is not finished; look for a missing } or */"
            problems.append(f"{path}, line {line}: {f'the rule {name}' if name else 'this'} is left out: {fault}")
        else:
            good += statement + "\n"
            names |= {name} - {None}
    return good


def _statements(source: str) -> Iterator[tuple[int, str | None, str]]:
    """The first line, the name and the text of each rule, and of what stands between rules."""
    starts = [(found.start(), found["name"]) for found in _STATEMENT.finditer(source) if found["start"]]
    for (start, name), (end, _) in pairwise([(0, None), *starts, (len(source), None)]):
        yield source.count("\n", 0, start) + 1, name, source[start:end]


def _fault(source: str) -> str | None:
    try:
        rules = yara.compile(source=source, includes=False)
    except (yara.Error, ValueError) as error:
        return first_line(error)
    for rule in rules:
        if (place := rule.meta.get("applies_to", PLACES[0])) not in PLACES:
            return f'applies_to is "{place}", and must be "memory" or "script"'
    return None
