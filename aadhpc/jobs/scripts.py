"""Jobs' batch scripts, where Slurm's accounting stores them."""

import logging
import math
import time

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import AadError
from aadhpc.core.job import Job
from aadhpc.slurm.accounting import id_batches
from aadhpc.slurm.commands import between, run_slurm
from aadhpc.slurm.daemons import ask_controller

_ASKED_EVERY = 600

log = logging.getLogger(__name__)


class BatchScripts:
    """Each costs a call of sacct, so none is asked for unless slurmctld says that they are stored."""

    def __init__(self, config: SlurmConfig) -> None:
        self._config, self._are_stored, self._asked = config, False, -math.inf

    def of(self, job: Job) -> str:
        """Empty if there is none. All parts of a heterogeneous job ran its leader's."""
        if not (job.submit_line and self._stored()):
            return ""
        ((job_id,),) = id_batches([f"{job.parent_id}+0" if "+" in job.job_id else job.job_id])
        # The times keep out another job that has had this id.
        times = between((job.start or 0) - 1, (job.end or time.time()) + 1)
        arguments = ["--allusers", f"--jobs={job_id}", "--batch-script", *times]
        text = run_slurm(self._config, "sacct", arguments + [f"--clusters={job.cluster}"] * bool(job.cluster))
        script = text.partition("-\n")[2].removesuffix("\n")
        return "" if script.strip() == "NONE" else script

    def _stored(self) -> bool:
        if time.monotonic() - self._asked > _ASKED_EVERY:
            try:
                self._are_stored = ask_controller(self._config).stores_scripts
            except AadError as error:
                log.debug("slurmctld did not say whether it stores scripts: %s", error)
            self._asked = time.monotonic()
        return self._are_stored
