"""What a script would do, apart from what it only says. This is no parser: where in doubt, it leaves text out."""

import re

_QUOTED = rb"""(?: "(?:\\.|[^"\\])*+" | '[^']*+' )"""
_SILENT = rb"""echo | printf? | println | puts | logger | (?:[efz]|zf|p)?grep | rg | ack | pkill | man | whatis | mailx?
    | sed | git | logg(?:er|ing)\.\w+ | log\.\w+ | console\.\w+ | sys\.std(?:out|err)\.write | die | raise | assert"""
_WRAPPER = rb"""(?: [\w./-]*/ )? (?: srun | mpirun | mpiexec | nohup | nice | setsid | stdbuf | taskset | numactl
    | timeout | time | exec | env | eval )"""

_CONTINUATION = re.compile(rb"\\\n")
_PROSE = re.compile(
    rb"""^[ \t]*+ r? (?P<quotes>\"\"\"|''') .*? (?: (?P=quotes) | \Z )
    | ^[ \t]*+ /\*\s .*? (?: \*/ | \Z )
    # A here-document that is shown, mailed, thrown away or saved as notes. Any other may be run, or be a configuration.
    | ^[ \t]*+ (?: : | mailx?\ [^\n<]*+ | cat
      (?: (?![^\n]*(?:>(?!&)|\|)) | (?=[^\n]*(?:README|\.(?:md|rst|tex|log)\b)) ) [^\n<]*+ )
      [ \t]*+ <<-?[ \t]*+['"]?(?P<end>\w++) .*? (?: \n[ \t]*+(?P=end)$ | \Z )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_LEAD = re.compile(
    rb"""(?: [\s({!"']++ | (?:if|then|elif|else|while|until|do)\s
    | %b (?: [ \t]++ (?: -[^\s;&|]*+ | \d[\w:,.-]*+ | ["']?\$[^\s/;&|]*+(?=[ \t]++(?!-)) ) )*+ (?=\s) )*+"""
    % _WRAPPER,
    re.VERBOSE,
)
_SAYING = re.compile(
    rb"""(?: \# | // ) [^\n]*+
    | (?: /[\w/]*/ )? (?:%b) (?: [ \t]*+\( (?: %b | [^()] | \([^()]*+\) )*+ | [ \t] (?: %b | [^\n;&|] )*+ )"""
    % (_SILENT, _QUOTED, _QUOTED),
    re.VERBOSE | re.DOTALL,
)
# A command ends at a separator or a comment, and where another is handed to sbatch or to a shell.
_COMMAND = re.compile(
    rb"""(?P<words>[^\n]*?) (?: [\n;&|`] | ="?\$\((?!\() | (?<=\s)(?=\#|//\s)
    | --wrap[=\ ] | sh\ -[a-z]{0,3}c\  | \Z )""",
    re.VERBOSE,
)


def commands_in(script: bytes) -> list[bytes]:
    """Each command, without what launches it (such as srun), without quotes, and with a space around each word.

    Comments, docstrings and the commands that only print or search are left out.
    """
    text = _PROSE.sub(b"", _CONTINUATION.sub(b"", script.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")))
    commands, position = [], 0
    while position < len(text):
        position = _end_of(_LEAD, text, position)
        if saying := _SAYING.match(text, position):
            position = saying.end()
            continue
        command = _COMMAND.match(text, position)
        assert command
        if words := command["words"].translate(None, b"\"'\\").split():
            commands.append(b" %b " % b" ".join(words))
        position = command.end()
    return commands


def _end_of(pattern: re.Pattern[bytes], text: bytes, position: int) -> int:
    return found.end() if (found := pattern.match(text, position)) else position
