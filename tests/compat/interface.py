"""The command line and the Python API as plain data, so that two releases can be compared."""

import dataclasses
import inspect
import json

import click

import aadhpc
from aadhpc.cli.main import root

STYLES = ("full", "no-score", "checked")


def find_command(line):
    """The command that `aad model use` names, listed in the help or not. None if there is none."""
    command = root
    for name in line.split()[1:]:
        command = command.get_command(click.Context(command), name) if isinstance(command, click.Group) else None
    return command


def command_lines(line="aad"):
    yield line
    if isinstance(command := find_command(line), click.Group):
        for name in command.list_commands(click.Context(command)):
            yield from command_lines(f"{line} {name}")


def describe_command(command):
    """Arguments go by their place, and flags by each of their spellings."""
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    options = [one for one in command.params if isinstance(one, click.Option)]
    return {f"argument {place}": _parameter(one, "required") for place, one in enumerate(arguments, 1)} | {
        spelling: _parameter(one, _value_taken(one)) for one in options for spelling in one.opts + one.secondary_opts
    }


def _value_taken(option):
    if option.is_flag or option.count:
        return "none"
    # Only the parser knows whether a flag may also stand alone.
    alone = click.Command("alone", params=[option])
    try:
        alone.make_parser(click.Context(alone)).parse_args([option.opts[0]])
    except click.BadOptionUsage:
        return "required"
    return "optional"


def _parameter(parameter, value):
    choices = getattr(parameter.type, "choices", None)
    return {
        "value": value,
        "required": parameter.required,
        "many": parameter.multiple or parameter.nargs == -1,
        "choices": choices and [str(choice) for choice in choices],
    }


def describe_api():
    """The parameters of each public function, class and method. A property or a field has None."""
    described = {}
    for name in aadhpc.__all__:
        public = getattr(aadhpc, name)
        is_error = inspect.isclass(public) and issubclass(public, Exception)
        described[name] = None if is_error else _parameters(public)
        if dataclasses.is_dataclass(public):
            members = {member: value for member, value in inspect.getmembers(public) if not member.startswith("_")}
            for member, value in members.items():
                described[f"{name}.{member}"] = _parameters(value) if inspect.isfunction(value) else None
    return described


def _parameters(function):
    return [
        {"name": one.name, "kind": one.kind.name, "default": _default(one)}
        for one in inspect.signature(function).parameters.values()
    ]


def _default(parameter):
    if parameter.default is parameter.empty:
        return "required"
    is_plain = parameter.default in (None, ()) or isinstance(parameter.default, str | int | float)
    return repr(parameter.default) if is_plain else "an object"


def use_api():
    """What a program gets from the public API, in a release's site."""
    jobs, source = aadhpc.read_jobs("jobs.txt", timezone="UTC"), aadhpc.open_source("profile")
    model = aadhpc.load_model("models/starter")
    results = []
    for job in jobs:
        verdict = aadhpc.score_job(job, source, model)
        results.append(
            {
                "job": dataclasses.asdict(job),
                "properties": {name: getattr(job, name) for name in ("key", "finished", "span", "parent_id")},
                "verdict": {key: value for key, value in dataclasses.asdict(verdict).items() if key != "job"},
                "record": verdict.as_record(),
            }
        )
    return json.loads(json.dumps(results))


def comments_of(fields):
    verdict = aadhpc.Verdict(aadhpc.Job("1", "1"), **fields)
    return {"default": verdict.comment()} | {style: verdict.comment(style) for style in STYLES}
