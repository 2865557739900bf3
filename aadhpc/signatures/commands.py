"""What a script would do, apart from what it only says. This is no parser: where in doubt, it leaves text out.

The text is a user's and `re` has no time limit, so no pattern here may read the same text again and again.
"""

import re

_FLAGS = re.VERBOSE | re.DOTALL | re.MULTILINE

_PROSE = re.compile(
    rb"""^[ \t]*+ r? (?P<quotes>\"\"\"|''') .*? (?: (?P=quotes) | \Z )
    | ^[ \t]*+ /\*[\s*] .*? (?: \*/ | \Z )
    # A here-document that is thrown away, mailed, shown or saved as notes. Any other may be run, or configure a miner.
    | ^[ \t]*+ (?: : | mailx?\  | cat\b (?: (?! [^\n]* (?:>(?!&)|\|) ) | (?= [^\n]* (?:README|\.(?:md|tex)\b) ) ) )
      [^\n<]*+ <<-?[ \t]*+['"]?(?P<end>\w++) .*? (?: \n[ \t]*+(?P=end)$ | \Z )""",
    _FLAGS,
)
_LAUNCHERS = re.compile(
    rb"""(?> (?: [\s({!"']++ | (?:if|then|elif|else|while|until|do)\s | [A-Z_][A-Z_\d]*+=[^\s;&|"'(]*+[ \t]++(?=[\w./])
    | (?: subprocess\.\w++ | os\.system ) \(\[?f?
    | (?: [\w./-]*/ )? (?:srun|mpirun|mpiexec|nohup|nice|setsid|stdbuf|taskset|numactl|timeout|time|exec|env|eval)
      (?> (?: [ \t]++ (?: (?:-[ACDJMeopquwx] | --(?:account|job-name|output|partition)) [ \t]++ [^\s;&|]++
                        | -[^\s;&|]*+ | \d[\w:,.-]*+ | "?\$\{?SLURM[^\s/;&|]*+ ) )* ) (?=\s) )* )""",
    _FLAGS,
)
# A quote at the end of a line closes one that was opened earlier, as in `--wrap="echo hello"`.
_QUOTED = rb"""(?: \\. | (?<=[^\s=(])["']$ | "(?>(?:\\.|[^"\\])*)"? | '[^']*+'? )"""
_SAYING = re.compile(
    rb"""(?: \# | // ) [^\n]*+
    | (?: /[\w/]*/ )? (?: echo | print(?:f|ln)? | puts | logger | [efpz]?grep | rg | pkill | man | mailx? | sed | git
        | (?:log|logger|logging|console)\.\w+ | sys\.std(?:out|err)\.write | die | raise | assert )
      (?: [ \t]*+\( (?> (?: %b | [^()] | \([^()]*+\) )* ) | [ \t] (?> (?: %b | [^\n;&|] )* ) )"""
    % (_QUOTED, _QUOTED),
    _FLAGS,
)
# A command also ends where another is handed to sbatch or to a shell, or where a search or a message begins in it.
_COMMAND = re.compile(
    rb"""(?P<words>[^\n]*?) (?: [\n;&|`] | ="?\$\((?!\() | --wrap[=\ ] | sh\ -[a-z]{0,3}c\ | \Z
    | (?<=\s) (?= \# | //\s | (?:echo|[efpz]?grep)\s ) )""",
    _FLAGS,
)
# As in `run(["ls", "-l"])`.
_AROUND_ARGUMENTS = re.compile(rb"""[(\[]["']|["'][)\],]""")


def commands_in(script: bytes) -> list[bytes]:
    """Each command, without what launches it (such as srun), without quotes, and with a space around each word.

    Comments, docstrings and the commands that only print or search are left out.
    """
    text = _PROSE.sub(b"", script.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\\\n", b""))
    commands, position = [], 0
    while position < len(text):
        if launchers := _LAUNCHERS.match(text, position):
            position = launchers.end()
        found = _SAYING.match(text, position) or _COMMAND.match(text, position)
        assert found
        if words := _AROUND_ARGUMENTS.sub(b" ", found.groupdict().get("words", b"")).translate(None, b"\"'\\").split():
            commands.append(b" %b " % b" ".join(words))
        position = max(found.end(), position + 1)
    return commands
