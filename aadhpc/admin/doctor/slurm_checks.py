"""The links that are Slurm's: the hook, the spool that it writes, and the comments."""

import math
import socket
from pathlib import Path

from aadhpc.admin.doctor.facts import Facts, Result
from aadhpc.admin.init.hook import NAME, SITE_EPILOG, SPOOL, head_of, hook_behind, settings_file, settings_in
from aadhpc.admin.init.rights import may
from aadhpc.core.config import WorkerConfig
from aadhpc.core.errors import AadError, listing
from aadhpc.core.files import bundled, is_unmade
from aadhpc.core.verdict import COMMENT_PREFIX
from aadhpc.jobs.sample import uses_jobstats
from aadhpc.slurm.daemons import Controller, is_operator

SWEEP_ONLY = Result("ok", "not used: there is no spool, so the sweep alone finds jobs")
_NO_COMMENTS = Result("ok", "not used: verdicts.comment_field is none")
_TRANSACTIONS = "`sacctmgr show transactions`"


def controller(facts: Facts) -> Result:
    try:
        found = facts.controller.fetch()
    except AadError as error:
        if not facts.is_sweep_only():
            raise
        return Result("warn", str(error), "the sweep needs only slurmdbd, but some of these checks need slurmctld")
    return Result("ok", f"cluster {found.cluster} runs Slurm {found.version}")


def accounting(facts: Facts) -> Result:
    dbd, user = facts.dbd.fetch(), facts.service_user()
    runs = facts.runs.fetch()
    if dbd.private_jobs and not is_operator(facts.config.slurm, dbd, user):
        return Result("fail", f"slurmdbd has PrivateData=jobs, so {user} sees no other user's jobs", _promotion(user))
    return Result("ok", f"slurmdbd answers; recent jobs sampled: {len(runs)}")


def hook(facts: Facts) -> Result:
    if facts.is_sweep_only():
        return SWEEP_ONLY
    found = facts.controller()
    if not (path := facts.hook()):
        present = f"is {listing(found.epilogs)}, not aadhpc's hook" if found.epilogs else "is not set"
        fix = f"put the line that `aad init` prints, for {NAME}, in slurm.conf, and restart slurmctld"
        return Result("fail", f"EpilogSlurmctld {present}", fix)
    if is_unmade(path):
        if socket.gethostname().partition(".")[0] in {host.partition(".")[0] for host in found.hosts}:
            return Result("fail", f"{path} is registered, but does not exist", "run `aad init`")
        return Result("warn", f"{path} is registered, but not on this host", f"check it on {listing(found.hosts)}")
    return _installed_hook(path, found, Path(facts.config.worker.spool))


def _installed_hook(path: Path, found: Controller, spool: Path) -> Result:
    conf, user = settings_file(path), found.slurm_user
    settings, runnable = settings_in(head_of(conf)), may(user, "rx", path)
    if runnable is False:
        return Result("fail", f"{user} cannot run {path}", f"chmod 755 {path}, and let {user} enter its folders")
    if settings and may(user, "r", conf) is False:
        return Result("fail", f"{user} cannot read {conf}", f"chmod 644 {conf}")
    if (its_spool := Path(settings.get(SPOOL) or WorkerConfig().spool)).resolve() != spool.resolve():
        return Result("fail", f"the hook writes to {its_spool}, and the worker reads {spool}", f"set {SPOOL} in {conf}")
    if (chained := settings.get(SITE_EPILOG)) and may(user, "x", Path(chained)) is False:
        return Result("fail", f"{user} cannot run the site's own epilog {chained}", f"mend {SITE_EPILOG} in {conf}")
    if chained and (chained in found.epilogs or hook_behind(chained)):
        detail = f"the hook runs {chained}, which is also registered or calls the hook, so it can run twice for a job"
        return Result("fail", detail, f"make the hook the only EpilogSlurmctld, or empty {SITE_EPILOG} in {conf}")
    if runnable is None:
        return _unknown(f"whether {user} can run {path}", user)
    if head_of(path) != (bundled("slurm") / "epilog").read_text():
        return Result("warn", f"{path} is not this release's hook", "run `aad init --force`")
    return Result("ok", f"{path} is registered, and {user} can run it")


def spool(facts: Facts) -> Result:
    if facts.is_sweep_only():
        return SWEEP_ONLY
    path, user = Path(facts.config.worker.spool), facts.controller().slurm_user
    if is_unmade(path):
        return Result("fail", f"{path} does not exist", f"install -d -o {user} -m 700 {path}")
    if (writable := may(user, "wx", path)) is None:
        return _unknown(f"whether {user} can write {path}", user)
    if not writable:
        fix = f"chown {user} {path}; chmod u+rwx {path}; and let {user} enter the folders above it"
        return Result("fail", f"SlurmUser {user} cannot write {path}", fix)
    return Result("ok", f"SlurmUser {user} can write {path}")


def comment_right(facts: Facts) -> Result:
    if (field := facts.config.verdicts.comment_field) == "none":
        return _NO_COMMENTS
    user = facts.service_user()
    if not is_operator(facts.config.slurm, facts.dbd(), user):
        return Result("fail", f"{user} is neither SlurmUser nor an operator, so cannot write {field}", _promotion(user))
    if field == "Comment":
        return Result("warn", "a job's owner can overwrite Comment", "use AdminComment or SystemComment")
    return Result("ok", f"{user} may write {field}")


def comment_field(facts: Facts) -> Result:
    if (field := facts.config.verdicts.comment_field) == "none":
        return _NO_COMMENTS
    runs = facts.runs()
    fix = f"set verdicts.comment_field to {'AdminComment' if field == 'SystemComment' else 'SystemComment'}"
    if field == "AdminComment" and any(map(uses_jobstats, runs)):
        return Result("fail", "jobstats keeps its data in AdminComment, which cannot be shared", fix)
    if taken := [run.job_id for run in runs if not run.comments.get(field, COMMENT_PREFIX).startswith(COMMENT_PREFIX)]:
        return Result("warn", f"the {field} of job {listing(taken)} holds other text, so gets no verdict", fix)
    if not runs:
        return Result("warn", "not checked, because no job has ended lately", "run this again when some have")
    return Result("ok", f"no other tool has written to {field} in the sampled jobs")


def comment_privacy(facts: Facts) -> Result:
    verdicts = facts.config.verdicts
    if verdicts.comment_field == "none":
        return _NO_COMMENTS
    if verdicts.comment_style == "checked":
        return Result("ok", "comments say only that a job was checked")
    fix = "set verdicts.comment_style to checked"
    if facts.dbd().private_jobs:
        return Result("warn", f"despite PrivateData=jobs, every user can read every verdict with {_TRANSACTIONS}", fix)
    return Result("warn", f"every user can read every job's verdict in {verdicts.comment_field}", fix)


def comment_history(facts: Facts) -> Result:
    """slurmdbd keeps a copy of each comment that was written, which aadhpc cannot remove."""
    verdicts, dbd = facts.config.verdicts, facts.dbd()
    after = dbd.purges_transactions_after
    how_long = f"for {after}{', and is then archived' * dbd.archives_transactions}" if after else "for ever"
    if verdicts.comment_field == "none" or verdicts.comment_style == "checked":
        return Result("ok", f"no comment gives a verdict now; any that once did stays in {_TRANSACTIONS} {how_long}")
    detail = f"each verdict, even an erased one, stays in {_TRANSACTIONS} {how_long}"
    if verdicts.retention_days and dbd.transaction_days > verdicts.retention_days:
        days = math.floor(verdicts.retention_days)
        fix = f"set PurgeTXNAfter={days}days or less in slurmdbd.conf; that also purges the history of accounts"
        return Result("warn", f"{detail}, although verdicts.retention_days is {verdicts.retention_days:g}", fix)
    return Result("ok", detail)


def _promotion(user: str) -> str:
    return (
        f"sacctmgr add user {user} Account=root MaxSubmitJobs=0 AdminLevel=Operator; "
        f"or, if accounting knows the user, sacctmgr modify user {user} set AdminLevel=Operator"
    )


def _unknown(what: str, user: str) -> Result:
    return Result("warn", f"cannot tell {what}", f"run this on the controller, as root or {user}")
