"""Telling an interpreter, and what it runs. Two scripts must never pass for one, so in doubt there is none."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from aadhpc.core.evidence import Script

_NONE = "(?!)"


class Language(NamedTuple):
    """It is known by one of its `marks`, which its executable holds whatever it is called, or else by its `names`.

    The rest are patterns of its options. `plain` ones, and `valued` ones with their next word, do not change which
    code runs. `loading` ones add code, and after an `inline` one the command line is the script. Any other leaves the
    script unknown.
    """

    names: str
    marks: tuple[bytes, ...] = ()
    plain: str = _NONE
    valued: str = _NONE
    loading: str = _NONE
    inline: str = _NONE


_PYTHON = Language(
    "python|pypy|platform-python",
    (b"Py_BytesMain\0", b"Py_Main\0", b"pypy_main_startup\0"),
    plain="-[bBdEIOPqsSuvx]+|-[WX].+",
    valued="-[WX]",
    inline="-[bBdEIOPqsSuvx]*[cm].*",
)
_JAVA = Language(
    "java",
    (b"JLI_Launch\0",),
    plain=r"-(X|D|verbose|[ed]s?a\b).*|-server|-jar|--enable-[\w=-]+|--add-[\w-]+=.*",
    valued="--add-(opens|exports|modules|reads)",
    loading="-(javaagent|agentlib|agentpath):.*",
    inline="-cp|-classpath|--class-path",
)
_LOADER = Language(
    r"ld(-linux.*|-musl.*|-[\d.]+|64)?\.so",
    (b"--inhibit-rpath\0", b"musl libc ("),
    plain="--inhibit-cache",
    valued="--library-path|--argv0|--inhibit-rpath",
)
# These take no script, but run whatever they are given.
_OPAQUE = Language(r"busybox|MATLAB|beam\.smp|qemu-.*|wine.*|.*-amd64-linux|gdb", (b"BusyBox v",))
_LANGUAGES = (
    _OPAQUE,
    _PYTHON,
    _JAVA,
    _LOADER,
    Language(
        "(ba|da|z|k|mk|c|tc|a|fi)?sh",
        (b"BASH_VERSINFO\0", b"Bad substitution\0", b"ZSH_VERSION\0", b"KSH_VERSION\0"),
        plain="[-+][abefhlmpuvxBCEPT]+|--(login|noprofile|norc|posix)|-",
        valued="[-+][abefhlmpuvxBCEPT]*[oO]",
        inline="-[abefhlmpuvxBCEPT]*c[abefhlmpuvxBCEPT]*",
    ),
    Language("perl", (b"perl_parse\0",), "-[wWXtTs]+|-I.+", "-I", "-[mM].+|-[anlp0-9]+|-[iFC].*", "-[wanlp0-9]*[eE].*"),
    Language("ruby", (b"ruby_run_node\0",), r"-[wW]\S*|-I.+|--(y?jit|disable.*)", "-I", "-r.+", "-[wanlp]*e.*"),
    Language(
        "node|nodejs",
        (b"\0_ZN4node",),
        plain=r"--(max|stack|no|trace|expose|enable|use)[-_][\w-]+(=\d+)?",
        loading="--(require|import)=.+",
        inline="-e|-p|--eval|--print",
    ),
    Language(
        "R",
        (b"Rf_initialize_R\0",),
        plain=r"--(no-[\w-]+|slave|vanilla|quiet|silent|save|restore)|-[qsf]",
        inline="-e",
    ),
    Language(
        "julia",
        (b"jl_load_repl\0", b"jl_repl_entrypoint\0"),
        plain=r"-[qO]\d?|-[tp]\w+|--(project|threads|procs|optimize|check-bounds|startup-file|color|heap-size-hint)\b.*",
        valued="-[tp]",
        inline="-[eE]|--eval|--print",
    ),
    Language("php", (b"php_module_startup\0",), "-[nqf]", inline="-r"),
    Language("lua|luajit", (b"LUA_INIT\0",), "-[EW]", inline="-e.*"),
    Language("[gmn]?awk", (b"OFMT\0",), "-f|-[Fv].+", "-[Fv]", inline="[^-].*"),
    Language("tclsh|wish|guile|mono(-sgen)?|dotnet|octave(-cli)?", (b"Tcl_MainEx\0",), r"-q|--(quiet|no-[\w-]+)"),
)

# These get their work through a pipe, from their parent or from anybody.
_WORKER = re.compile(r"from multiprocessing\.\w+ import |joblib\.externals\.loky")
_SERVER = re.compile(r"ipykernel|IPython|\.workRSOCK|start_worker|^-m ?(code|asyncio|pdb)$")
_SCRIPT_NAME = re.compile(r"(?<![\w./+-])[\w./+-]{1,256}\.(?:py|sh|pl|pm|rb|[cm]?js|R|r|jl|php|lua|jar|java|awk)\b")
_IMPORTED = re.compile(r"\b(?:import|from) +(\w[\w.]{0,255})")
_NUMBER = re.compile(r"[\d.]+")
_MOST_FILES, _MOST_TRIED = 16, 64


def language_in(piece: bytes) -> Language | None:
    return next((one for one in _LANGUAGES if any(mark in piece for mark in one.marks)), None)


def language_named(path: str) -> Language | None:
    name = path.rpartition("/")[2]
    return next((one for one in _LANGUAGES if re.fullmatch(rf"(?:{one.names})(-?[\d.]+t?)?", name)), None)


def is_worker(words: Sequence[str]) -> bool:
    return bool(_WORKER.search(" ".join(words)))


class Named(NamedTuple):
    """A file that the command line names. `sha256` is empty if what the process read from it is not known."""

    path: str
    sha256: str
    language: Language | None = None


class Invocation(NamedTuple):
    """`find` gives None where there is no such file. Its second argument says that the file is a native program."""

    words: Sequence[str]
    environment: Mapping[str, str]
    find: Callable[[str, bool], Named | None]


def script_of(language: Language, call: Invocation) -> Script | None:
    """A script that is run as it stands has the SHA-256 of its content. What it goes on to load is not covered."""
    words, before = list(call.words[1:]), ""
    loaded: list[str] = []
    while words and language is not _OPAQUE:
        word = words.pop(0)
        if before != "-f" and re.fullmatch(language.inline, word, re.DOTALL):
            return _inline(language, [*loaded, word, *words], call)
        if word.startswith("--file=") or not word.startswith(("-", "+", "@")):
            return _from_file(language, word.removeprefix("--file="), loaded, call._replace(words=[word, *words]))
        if re.fullmatch(language.valued, word):
            del words[:1]
        elif re.fullmatch(language.loading, word):
            loaded.append(word)
        elif word != "--" and not re.fullmatch(language.plain, word):
            break
        before = word
    return None


def _from_file(language: Language, name: str, loaded: list[str], call: Invocation) -> Script | None:
    if language is _JAVA and not name.endswith((".jar", ".java")):
        return _inline(language, [*loaded, "-cp", call.environment.get("CLASSPATH", "."), *call.words], call)
    if not (file := call.find(name, language is _LOADER)) or not file.sha256:
        return None
    if language is _LOADER and (inner := file.language or language_named(name)):
        script = None if inner is _LOADER else script_of(inner, call)
        return script and Script(script.path, _digest([file.sha256, script.sha256]))
    if not loaded:
        return Script(file.path, file.sha256)
    return _combined(file.path, loaded, [file, *_found(_SCRIPT_NAME.findall(" ".join(loaded)), call)])


def _inline(language: Language, words: list[str], call: Invocation) -> Script | None:
    """Its arguments count too, as the code may run them. Mere numbers do not, so the tasks of an array are alike."""
    text = " ".join(words)
    if _WORKER.search(text) or _SERVER.search(text):
        return None
    names, path = _SCRIPT_NAME.findall(text), ""
    kept = [*words[:2], *("0" if _NUMBER.fullmatch(word) else word for word in words[2:])]
    if language is _JAVA:
        if not (classes := _found(list(_class_files(words)), call)):
            return None
        return _combined(classes[0].path, kept, classes)
    if language is _PYTHON:
        folders = [".", *filter(None, call.environment.get("PYTHONPATH", "").split(":"))]
        module = re.match(r"-[^cm]*m ?([\w.]+)", text)
        for name in [module[1]] if module else _IMPORTED.findall(text):
            endings = (".py", "/__main__.py", "/__init__.py")
            names += [f"{folder}/{name.replace('.', '/')}{ending}" for folder in folders[:4] for ending in endings]
        if module:
            kept.append(call.words[0])  # which says whose installed modules it has
    return _combined(path, kept, _found(names, call))


def _class_files(words: list[str]) -> Iterator[str]:
    """The main class is not told from the arguments, so each word is tried."""
    place = next(place for place, word in enumerate(words) if re.fullmatch(_JAVA.inline, word))
    for entry in "".join(words[place + 1 : place + 2]).split(":"):
        if entry.endswith(".jar"):
            yield entry
        else:
            classes = (word for word in words[place + 2 :] if not word.startswith("-"))
            yield from (f"{entry or '.'}/{word.replace('.', '/')}.class" for word in list(classes)[:4])


def _found(names: list[str], call: Invocation) -> list[Named]:
    files: list[Named] = []
    for name in list(dict.fromkeys(names))[:_MOST_TRIED]:
        if len(files) < _MOST_FILES and (file := call.find(name, False)):
            files.append(file)
    return files


def _combined(path: str, words: list[str], files: list[Named]) -> Script | None:
    hashes = [file.sha256 for file in files]
    return Script(path, _digest([*words, *hashes])) if all(hashes) else None


def _digest(words: list[str]) -> str:
    """It begins with a NUL, as no script does."""
    return hashlib.sha256(os.fsencode("\0".join(["", *words]))).hexdigest()
