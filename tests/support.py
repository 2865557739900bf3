"""What many tests need: running commands, reading a whole series, and finding public data."""

import json
from typing import NamedTuple

import click
import numpy as np
import pytest
from click.testing import CliRunner

from aadhpc.cli.main import root, run
from aadhpc.telemetry.assembly import assemble
from aadhpc.testbed.checkout import PUBLIC_DATA


def public_data(name):
    path = PUBLIC_DATA / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is absent; set AADHPC_DATA to the folder that holds it")
    return path


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def fails_with(self, status, *words):
        """One line on stderr, with these words in it."""
        assert self.status == status, self.err
        assert len(self.err.splitlines()) == 1, self.err
        assert all(word in self.err for word in words), self.err


def aad(*arguments):
    """Run `aad` in this process. An exception that would have been a traceback fails the test."""
    command = click.Command("aad", callback=lambda: run(root, list(map(str, arguments)), "aad"))
    result = CliRunner().invoke(command, catch_exceptions=False)
    return Outcome(result.exit_code, result.stdout, result.stderr)


def whole_series(source, job, node, spec):
    return np.concatenate([piece.values for piece in assemble(source, job, node, spec)])
