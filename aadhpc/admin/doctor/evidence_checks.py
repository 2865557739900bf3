"""The links that say what a job ran."""

from pathlib import Path

from aadhpc.admin.doctor.facts import BlockedError, Facts, Result
from aadhpc.admin.doctor.service_checks import grants, is_open
from aadhpc.admin.init.rights import may
from aadhpc.core.errors import listing
from aadhpc.core.files import is_unmade
from aadhpc.probe.identities import identities_folder


def identities(facts: Facts) -> Result:
    if not facts.probe():
        return Result("ok", "not used: the probe is not set up")
    if not (folder := identities_folder(facts.config)):
        return Result(
            "warn",
            "the probe has no folder in which to say what jobs ran, so no program is named and no memory is scanned",
            "set evidence.folder to a folder that the nodes share, run `aad init --force`, and reinstall the probes",
        )
    user = facts.service_user()
    if is_unmade(folder):
        fix = f"run a job; if this stays, upgrade the probes, and see that {user} can make that folder on the nodes"
        return Result("warn", f"no probe has made {folder}, so what jobs ran is not known", fix)
    if is_open(folder.resolve()) or grants(folder, 0o2):
        detail = f"ordinary users can get at {folder}, which is for every job's programs and command lines"
        return Result("fail", detail, f"chmod go-rwx {folder}")
    if may(user, "rx", folder) is False:
        return Result("fail", f"{user} cannot read {folder}", f"chown -R {user} {folder}, and run the probes as {user}")
    if may(user, "w", folder) is False:
        detail = f"{user} cannot write {folder}, so the sweep cannot remove old days"
        return Result("warn", detail, f"chown -R {user} {folder}, and run the probes as {user}")
    return Result("ok", f"{user} can read {folder}, and ordinary users cannot")


def signatures(facts: Facts) -> Result:
    from aadhpc.signatures.site_rules import read_site_rules

    if not (location := facts.config.evidence.rules):
        return Result("ok", "only aadhpc's own rules are used: evidence.rules is not set")
    if problems := read_site_rules(Path(location))[1]:
        return Result("warn", listing(problems), "mend that, run `aad init --force`, and reinstall the probes")
    if may(user := facts.service_user(), "r", Path(location)) is False:
        return Result("fail", f"{user} cannot read {location}", f"let {user} read it, and enter its folders")
    return Result("ok", f"every rule in {location} can be used")


def batch_scripts(facts: Facts) -> Result:
    try:
        is_stored = facts.controller().stores_scripts
    except BlockedError:
        return Result("ok", "not checked: only slurmctld says whether batch scripts are stored, and none are needed")
    if is_stored:
        return Result("ok", "Slurm stores batch scripts, so they are shown and scanned")
    hint = "to have them shown and scanned, add job_script to AccountingStoreFlags in slurm.conf"
    return Result("ok", f"Slurm does not store batch scripts; {hint}")
