"""One day of an archive while it is being written, perhaps by several processes, any of which may be killed.

A part's files are written in a scratch folder and moved into place, and then its receipt is written. When every
part of a plan has a receipt, they become the manifest. Nothing else makes a day count as complete.
"""

import contextlib
import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from aadhpc.core.archive import MANIFEST, PROVISIONAL, ArchivedFile, Day, Part, read_day
from aadhpc.core.errors import AadError
from aadhpc.core.files import locked, sync
from aadhpc.core.manifest import write_manifest

_WORK = ".work"


class DayFolder:
    """`blank` describes the day, without parts. A provisional copy, of a day that is not over, is never built on."""

    def __init__(self, folder: Path, blank: Day, *, provisional: bool) -> None:
        self.folder, self.blank, self._provisional = folder, blank, provisional
        self._work = folder / _WORK / ("provisional" if provisional else "final")
        self._manifest_read: tuple[int, dict[str, Part]] = 0, {}
        # Parts of the manifest that the source now has more of.
        self.outdated: list[Part] = []

    def finished_parts(self) -> dict[str, Part]:
        """Those in the manifest, by name."""
        try:
            changed = (self.folder / MANIFEST).stat().st_mtime_ns
        except FileNotFoundError:
            return {}
        if changed != self._manifest_read[0] and (day := read_day(self.folder / MANIFEST)):
            self._manifest_read = changed, {part.name: part for part in day.parts}
        return self._manifest_read[1]

    def is_intact(self, part: Part) -> bool:
        paths = [(self.folder / file.path, file.bytes) for file in part.files]
        return all(path.is_file() and path.stat().st_size == size for path, size in paths)

    def done(self, part: Part) -> Part | None:
        """The part with its files, if they are all in place."""
        receipt = None
        with contextlib.suppress(FileNotFoundError):
            receipt = msgspec.json.decode(self._path(part, "json").read_bytes(), type=Part)
        finished = self.finished_parts().get(part.name)
        copied = receipt or (None if finished in self.outdated else finished)
        return copied if copied and self.is_intact(copied) else None

    def plan(self, request: str, make: Callable[[], Sequence[Part]]) -> Sequence[Part]:
        """The first process to ask makes the plan, and the others, or a later run, follow it."""
        with self._exclusive():
            if stored := read_day(self._plan_path(request)):
                return stored.parts
            if parts := make():
                write_manifest(self._plan_path(request), replace(self.blank, parts=tuple(parts)))
            return parts

    def copy(self, part: Part, write: Callable[[Path], Sequence[ArchivedFile]], *, wait: bool) -> bool:
        """Have `write` fill a scratch folder, unless the part is done. False if another process is at it."""
        if self.done(part):
            return True
        self._work.mkdir(parents=True, exist_ok=True)
        with locked(self._path(part, "lock"), wait=wait) as held:
            if not held or self.done(part):
                return held
            scratch = self._path(part, "tmp")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                copied = replace(part, files=tuple(write(scratch)))
                self._refuse_to_shrink(copied)
                for file in copied.files:
                    target = self.folder / file.path
                    target.parent.mkdir(parents=True, exist_ok=True)
                    sync(scratch / file.path)
                    (scratch / file.path).replace(target)
                    sync(target.parent)
                write_manifest(self._path(part, "json"), copied)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
        return True

    def finish(self, request: str, parts: Sequence[Part], check: Callable[[list[Part]], None]) -> bool:
        """Write the manifest, if all `parts` are done and `check` passes them. False while some are not done."""
        with self._exclusive():
            copied = [self.done(part) for part in parts]
            if not all(copied):
                return False
            merged = self.finished_parts() | {part.name: part for part in copied if part}
            try:
                check(list(merged.values()))
            except AadError:
                self._forget(request, [part for part in copied if part and not any(file.metric for file in part.files)])
                raise
            earlier = read_day(self.folder / MANIFEST)
            everything = self.blank.everything or bool(earlier and earlier.everything)
            day = replace(self.blank, parts=tuple(merged.values()), everything=everything)
            if day != earlier:
                write_manifest(self.folder / (PROVISIONAL if self._provisional else MANIFEST), day)
            if not self._provisional:
                (self.folder / PROVISIONAL).unlink(missing_ok=True)
            self._forget(request, parts)
        return True

    def _forget(self, request: str, parts: Sequence[Part]) -> None:
        self._plan_path(request).unlink(missing_ok=True)
        for part in parts:
            self._path(part, "json").unlink(missing_ok=True)
            self._path(part, "lock").unlink(missing_ok=True)

    def _refuse_to_shrink(self, copied: Part) -> None:
        """The source may have expired what the archive still has most of."""
        provisional = read_day(self.folder / PROVISIONAL)
        known = {part.name: part for part in provisional.parts} if provisional else self.finished_parts()
        earlier = known.get(copied.name)
        before, now = (sum(file.rows for file in part.files) for part in (earlier or copied, copied))
        if now < before:
            fix = f"remove {PROVISIONAL} to replace them" if provisional else "restore any lost file from elsewhere"
            raise AadError(
                f"the source now has only {now:,} of its {before:,} rows, so the copy is left as it is; {fix}"
            )

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        self._work.mkdir(parents=True, exist_ok=True)
        with locked(self.folder / _WORK / "lock"):
            yield

    def _plan_path(self, request: str) -> Path:
        return self._work / f"plan-{request}.json"

    def _path(self, part: Part, suffix: str) -> Path:
        return self._work / f"{hashlib.sha256(part.name.encode()).hexdigest()[:16]}.{suffix}"
