"""The state of a training run, saved now and then so that an interrupted one can go on."""

import io
import json
import logging
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from aadhpc.core.files import write_atomically

VERSION = 1

log = logging.getLogger(__name__)


@dataclass
class Progress:
    """`history` has the batches done and the losses at each check. `best` are the best weights so far."""

    variables: Sequence[Any] = ()
    best: Sequence[Any] = ()
    history: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Checkpoint:
    """`run` stands for the data, recipe and seed. Another run's checkpoint is ignored, and then replaced."""

    path: Path
    run: str

    def load(self) -> Progress:
        try:
            with np.load(self.path, allow_pickle=False) as saved:
                header = json.loads(saved["header"].item())
                if (header["version"], header["run"]) != (VERSION, self.run):
                    return Progress()
                arrays = [saved[f"arr_{number}"] for number in range(len(saved) - 1)]
        except FileNotFoundError:
            return Progress()
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
            log.warning("%s is damaged, so training starts afresh", self.path)
            return Progress()
        log.info("resuming after %d batches, from %s", header["history"][-1]["batches"], self.path)
        return Progress(arrays[: header["variables"]], arrays[header["variables"] :], header["history"])

    def save(self, progress: Progress) -> None:
        header = {
            "version": VERSION,
            "run": self.run,
            "variables": len(progress.variables),
            "history": progress.history,
        }
        content = io.BytesIO()
        np.savez(content, *progress.variables, *progress.best, header=json.dumps(header))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, content.getvalue())
