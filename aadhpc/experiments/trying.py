"""A command that has run under the probe, as a job that can be scored."""

import os
import shlex
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from aadhpc.core.config import EvidenceConfig
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job, user_named
from aadhpc.core.verdict import Verdict
from aadhpc.probe.identities import SUBFOLDER, read_executables
from aadhpc.probe.owners import Owner
from aadhpc.probe.trial import Trial, run_kept_trial
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.observer import NO_OBSERVER, Observer
from aadhpc.scoring.pair import Pair, probe_starter
from aadhpc.scoring.scorer import Scorer
from aadhpc.scoring.what_ran import AsProbed
from aadhpc.telemetry.files.probe_folder import ProbeFolderSource

_JOB_ID = "try"


class _TrialPair(Pair):
    missed_most = False

    def score(self, job: Job, neighbours: Neighbours, observer: Observer = NO_OBSERVER) -> Verdict:
        verdict = super().score(job, neighbours, observer)
        if verdict.verdict != "normal" or not self.missed_most:
            return verdict
        detail = "too little of its code was seen: its processes ended too soon to be sampled"
        return replace(verdict, verdict="unsure", reason="indistinct", detail=detail)


@contextmanager
def tried(
    command: Sequence[str], seconds: float, model: str | Path | None, evidence: EvidenceConfig, *, shows_output: bool
) -> Iterator[tuple[Trial, Job, Scorer]]:
    """The counts are kept only until the block ends."""
    with tempfile.TemporaryDirectory(prefix="aad-try-") as folder:
        pair = _TrialPair(ProbeFolderSource(Path(folder)), model or probe_starter())
        if not pair.model.settings.series.is_probes:
            raise InputError(f"model {pair.model.id} does not read the probe's counts; train one with --preset probe")
        owner = Owner(socket.gethostname(), _JOB_ID)
        trial = run_kept_trial(command, seconds, Path(folder), owner, shows_output=shows_output, evidence=evidence)
        pair.missed_most = trial.missed_most
        user, name = user_named(os.getuid()), shlex.join(command)
        job = Job(_JOB_ID, _JOB_ID, (owner.node,), trial.started, trial.ended, user=user, name=name)
        examiner = AsProbed(evidence, partial(read_executables, Path(folder, SUBFOLDER)))
        yield trial, job, Scorer([pair], [examiner])
