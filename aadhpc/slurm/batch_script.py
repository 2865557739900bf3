"""What a job asks for, from the #SBATCH lines of its script, the environment and flags, read as sbatch reads them."""

import logging
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from aadhpc.core.errors import InputError
from aadhpc.core.times import DAY, HOUR

# An option's long name, and its value as written.
Options = Mapping[str, str]

_LARGEST_SCRIPT = 4 << 20  # Slurm's default max_script_size
_SHORT = {
    "A": "account", "c": "cpus-per-task", "G": "gpus", "J": "job-name", "N": "nodes", "n": "ntasks", "p": "partition",
    "q": "qos", "t": "time",
}  # fmt: skip
_ALIASES = {"tasks-per-node": "ntasks-per-node"}
_MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")
_USED = {*_SHORT.values(), *_ALIASES, *_MEMORY, "ntasks-per-node", "gres", "gpus-per-node", "gpus-per-task"}
# Other short options: those that take the next word as their value, and those that take only the rest of their own.
_SHORT_WITH_VALUE, _SHORT_WITH_OPTIONAL_VALUE = "aBbCDdeFiLMmoSwx", "k"
# Free text, which may look like an option.
_LONG_WITH_TEXT = ("--comment", "--extra", "--wckey")
_ENVIRONMENT = {
    "SBATCH_ACCOUNT": "account",
    "SBATCH_GPUS": "gpus",
    "SBATCH_GPUS_PER_NODE": "gpus-per-node",
    "SBATCH_GPUS_PER_TASK": "gpus-per-task",
    "SBATCH_GRES": "gres",
    "SBATCH_JOB_NAME": "job-name",
    "SBATCH_MEM_PER_CPU": "mem-per-cpu",
    "SBATCH_MEM_PER_GPU": "mem-per-gpu",
    "SBATCH_MEM_PER_NODE": "mem",
    "SBATCH_PARTITION": "partition",
    "SBATCH_QOS": "qos",
    "SBATCH_TIMELIMIT": "time",
}
_TIME = re.compile(r"(?:(\d{1,9})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """None for whatever was not said."""

    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    name: str | None = None
    time_limit: float | None = None  # seconds
    nodes: int | None = None
    cpus: int | None = None
    memory: float | None = None  # bytes for the whole job
    gpus: int | None = None  # for the whole job
    memory_is_per_cpu: bool = False


def read_request(script: Path | None, environment: Mapping[str, str], flags: Options) -> Request:
    """Flags override the environment, which overrides the script. Only with a script do sbatch's defaults apply."""
    options = {} if script is None else {"job-name": script.name, **script_options(script)}
    exported = {option: environment[name] for name, option in _ENVIRONMENT.items() if environment.get(name)}
    for stronger in (exported, flags):
        if any(option in stronger for option in _MEMORY):
            options = {option: value for option, value in options.items() if option not in _MEMORY}
        options |= stronger
    if len(both := [option for option in _MEMORY if option in options]) > 1:
        raise InputError(f"give either --{both[0]} or --{both[1]}")

    nodes, tasks, per_task = (_count(options, option) for option in ("nodes", "ntasks", "cpus-per-task"))
    per_node = _count(options, "ntasks-per-node")
    if tasks and per_node and not nodes:
        nodes = math.ceil(tasks / per_node)
    all_tasks = tasks or (nodes or 1) * (per_node or 1)
    cpus = all_tasks * (per_task or 1) if script or tasks or per_node or per_task else None
    gpus = _gpus(options, nodes or 1, all_tasks)
    if script and gpus is None:
        gpus = 0
    memory = _bytes(options, "mem") * (nodes or 1) or _bytes(options, "mem-per-cpu") * (cpus or nodes or 1)
    memory = memory or _bytes(options, "mem-per-gpu") * (gpus or 0)
    account, partition, qos, name = (options.get(option) for option in ("account", "partition", "qos", "job-name"))
    limit = parse_time_limit(options["time"]) if "time" in options else None
    return Request(account, partition, qos, name, limit, nodes, cpus, memory or None, gpus, "mem-per-cpu" in options)


def script_options(path: Path) -> dict[str, str]:
    """The options that advice uses. Of a repeated one the last counts, and of a heterogeneous job the first part."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_SCRIPT + 1)
    except OSError as error:
        raise InputError(f"cannot read the script {path}: {error.strerror}") from error
    if len(content) > _LARGEST_SCRIPT or b"\0" in content:
        raise InputError(f"{path} is not a batch script: it is binary, UTF-16 or over 4 MiB. Job records go in --jobs")
    text = content.decode("utf-8-sig", "replace")
    if not text.startswith("#!") and "#SBATCH" not in text:
        raise InputError(f"{path} is not a batch script: it has neither #! nor #SBATCH. Job records go in --jobs")
    if "\r\n" in text:
        log.warning("%s has DOS line breaks, which sbatch will refuse", path)
    elif "\r#SBATCH" in text:
        raise InputError(f"{path} has old Mac line breaks, so sbatch would see no #SBATCH; save it with Unix ones")
    return dict(_options(list(_directives(text.replace("\r\n", "\n").split("\n"), path)), path))


def parse_time_limit(text: str) -> float | None:
    """Seconds, rounded up to the minute as Slurm does. None for no limit."""
    if text.upper() in ("INFINITE", "UNLIMITED", "-1"):
        return None
    if not (found := _TIME.fullmatch(text)):
        raise InputError(f"--time: {text!r} is not a time limit; write minutes, 2:30:00 or 1-12:00:00")
    days, *parts = found.groups()
    units = (HOUR, 60, 1) if days or parts[2] else (60, 1, 0)
    seconds = int(days or 0) * DAY + sum(int(part or 0) * unit for part, unit in zip(parts, units, strict=True))
    return 60.0 * math.ceil(seconds / 60) or None


def slurm_duration(seconds: float) -> str:
    """As --time takes it and sacct shows it."""
    days, rest = divmod(round(seconds), DAY)
    return f"{days}-" * bool(days) + f"{rest // HOUR:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def _directives(lines: list[str], path: Path) -> Iterator[str]:
    """The words of the lines that begin with #SBATCH, up to the first command."""
    commands_began = False
    for number, line in enumerate(lines, 1):
        if not line.lstrip().startswith("#SBATCH"):
            commands_began |= line.strip()[:1] not in ("", "#")
            if not commands_began and line.startswith(("#PBS", "#BSUB", "#SLURM")):
                log.warning("%s, line %d: only #SBATCH lines are read; give this as a flag", path, number)
        elif commands_began or not line.startswith("#SBATCH"):
            reason = "follows a command" if commands_began else "is indented"
            log.warning("%s, line %d %s, so sbatch ignores it and any like it", path, number, reason)
            if commands_began:
                return
        else:
            for word in _words(line.removeprefix("#SBATCH"), f"{path}, line {number}"):
                if word.lower() in ("hetjob", "packjob"):
                    log.warning("%s is a heterogeneous job; the advice is for its first part", path)
                    return
                yield word


def _words(line: str, where: str) -> Iterator[str]:
    """Unlike in a shell, # begins a comment even inside a word, and a backslash escapes anything but a space."""
    word: list[str] | None = None
    quote, escaped = "", False
    for character in line:
        if not quote and not escaped and character == "#":
            break
        if not quote and character.isspace():
            if word is not None:
                yield "".join(word)
            word, escaped = None, False
            continue
        word = word or []
        if escaped or character == "\\":
            word += character * escaped
            escaped = not escaped
        elif character == quote or (not quote and character in "\"'"):
            quote = "" if quote else character
        else:
            word.append(character)
    if quote:
        raise InputError(f"{where}: a {quote} is never closed")
    if word is not None:
        yield "".join(word)


def _options(words: list[str], path: Path) -> Iterator[tuple[str, str]]:
    """Unknown options are passed over, since releases and plugins add their own."""
    remaining = iter(words)
    for word in remaining:
        option, value = None, None
        if word in _LONG_WITH_TEXT:
            next(remaining, None)
        elif word.startswith("--"):
            name, equals, rest = word[2:].partition("=")
            option, value = _long_option(name), rest if equals else None
        elif word.startswith("-"):
            found = re.search(f"[{''.join(_SHORT)}{_SHORT_WITH_VALUE}{_SHORT_WITH_OPTIONAL_VALUE}]", word)
            if found and found[0] not in _SHORT_WITH_OPTIONAL_VALUE:
                option, value = _SHORT.get(found[0]), word[found.end() :] or next(remaining, None)
        if option:
            if (value := next(remaining, None) if value is None else value) is None:
                raise InputError(f"{path}: #SBATCH {word} needs a value")
            yield option, value


def _long_option(name: str) -> str | None:
    """A long option may be cut short. A beginning that fits one of ours and one of sbatch's others, sbatch refuses."""
    fitting = [name] if name in _USED else [option for option in _USED if option.startswith(name)]
    return _ALIASES.get(fitting[0], fitting[0]) if len(fitting) == 1 else None


def _count(options: Options, option: str) -> int | None:
    """Of a range of nodes, the fewest."""
    if option not in options:
        return None
    found = re.fullmatch(r"(\d{1,9})(k?)([-,][\d,:k-]+)?", options[option], re.IGNORECASE)
    if not found or not int(found[1]) or (found[3] and option != "nodes"):
        raise InputError(f"--{option}: {options[option]!r} is not a count of 1 or more")
    return int(found[1]) * (1024 if found[2] else 1)


def _gpus(options: Options, nodes: int, tasks: int) -> int | None:
    """--gpus is the total, whatever the other options say of how they are spread."""
    if "gpus" in options:
        return _gpus_listed(options, "gpus")
    times = {"gpus-per-node": nodes, "gres": nodes, "gpus-per-task": tasks}
    return max((_gpus_listed(options, option) * times[option] for option in times if option in options), default=None)


def _gpus_listed(options: Options, option: str) -> int:
    """Of a list such as a100:2,v100:1, or for --gres gpu:a100:2,tmp:10G. A share of a GPU counts as one."""
    total = 0
    for entry in options[option].split(","):
        if option == "gres":
            name, _, entry = re.sub("^gres[:/]", "", entry).partition(":")
            total += name in ("mps", "shard")
            if name != "gpu":
                continue
        if not (found := re.fullmatch(r"(?:[^:]+:)?(\d{1,9})|(?!-?\d+$)[\w.-]*", entry)):
            raise InputError(f"--{option}: {options[option]!r} has no count of GPUs; end it as in 2 or a100:2")
        total += int(found[1] or 1)
    return total


def _bytes(options: Options, option: str) -> float:
    if not (found := re.fullmatch(r"(\d{1,15})(?:([KMGT])B?)?", options.get(option, "0"), re.IGNORECASE)):
        raise InputError(f"--{option}: {options[option]!r} is not a size; write a whole number, as in 500M or 16G")
    return float(int(found[1]) << 10 * " KMGT".index((found[2] or "M").upper()))
