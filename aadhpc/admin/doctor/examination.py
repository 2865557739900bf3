"""Running every check, in the order in which a job meets the links."""

from collections.abc import Callable, Iterator

from aadhpc.admin.doctor import (
    evidence_checks,
    probe_checks,
    service_checks,
    slurm_checks,
    store_checks,
    telemetry_checks,
    trial,
)
from aadhpc.admin.doctor.facts import BlockedError, Facts, Result
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, first_line

# Each check is named as its function is. The text is the fix for an error that brings none of its own.
_CHECKS: tuple[tuple[Callable[[Facts], Result], str], ...] = (
    (slurm_checks.controller, "see that `scontrol ping` works on this host"),
    (slurm_checks.hook, "run this as root"),
    (slurm_checks.spool, "run this as root"),
    (service_checks.store, "run this as root, or as the service's user"),
    (store_checks.store_contents, "run `aad store check`"),
    (store_checks.store_copy, "run `aad backup`"),
    (store_checks.retention, "see `aad status`"),
    (service_checks.permissions, "run this as root"),
    (service_checks.worker, "see `aad status`"),
    (service_checks.sweep, "see `aad status`"),
    (slurm_checks.accounting, "see that `sacct` works on this host"),
    (probe_checks.probe, "check probe.source"),
    (probe_checks.probe_model, "check probe.model"),
    (probe_checks.probe_folder, "run this as root, or as the service's user"),
    (probe_checks.probe_nodes, "check probe.source"),
    (probe_checks.probe_jobs, "try `aad series --preset probe` on a recent job"),
    (probe_checks.probe_clock, "compare the hosts' clocks by hand"),
    (evidence_checks.identities, "check evidence.folder"),
    (evidence_checks.signatures, "check evidence.rules"),
    (evidence_checks.batch_scripts, "see that `scontrol show config` works on this host"),
    (telemetry_checks.source, "check source.location"),
    (telemetry_checks.model, "set `model` to one that was trained on this source"),
    (telemetry_checks.starter, "check `model`"),
    (telemetry_checks.second_model, "set second_model to one that was trained on this source, or unset it"),
    (telemetry_checks.diagnosis_model, "check diagnosis.model and diagnosis.source"),
    (telemetry_checks.nodes, "try `aad series` on a recent job"),
    (telemetry_checks.period, "try `aad series` on a recent job"),
    (telemetry_checks.page_cache, "see that `scontrol show config` works on this host"),
    (telemetry_checks.clock, "compare the hosts' clocks by hand"),
    (trial.scoring, "try `aad score` on a recent job"),
    (service_checks.decided, "see `aad status`"),
    (slurm_checks.comment_right, "see that `sacctmgr show user` works on this host"),
    (slurm_checks.comment_field, "see that `sacct` works on this host"),
    (slurm_checks.comment_privacy, "see that `sacctmgr show config` works on this host"),
    (slurm_checks.comment_history, "see that `sacctmgr show config` works on this host"),
)


def examine(config: Config) -> Iterator[tuple[str, Result]]:
    facts = Facts(config)
    for check, usual_fix in _CHECKS:
        try:
            result = check(facts)
        except BlockedError as blocker:
            result = Result("warn", f"not checked, because of `{blocker}`", f"mend `{blocker}` first")
        except AadError as error:
            cause, _, fix = str(error).rpartition("; ")
            result = (
                Result("fail", cause, fix) if cause and not fix.endswith(".") else Result("fail", str(error), usual_fix)
            )
        except Exception as error:  # noqa: BLE001 - one link must not stop the other checks
            result = Result("fail", f"{type(error).__name__}: {first_line(error)}", usual_fix)
        yield check.__name__.replace("_", "-"), result
