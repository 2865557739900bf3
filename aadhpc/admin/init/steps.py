"""What is left for the administrator to do after `aad init`."""

import pwd
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from aadhpc.admin.init import hook, nodes
from aadhpc.admin.init.layout import Installation
from aadhpc.admin.init.rights import OPEN_INSTALLATION, closed_part_of_aadhpc
from aadhpc.admin.init.templates import Folder
from aadhpc.admin.init.writing import Outcome
from aadhpc.core.files import bundled
from aadhpc.probe.identities import identities_folder

# What to do, and the lines to type or paste.
Step = tuple[str, Sequence[str]]


def next_steps(site: Installation, made: Mapping[Folder, Outcome], *, profiling: bool) -> Iterator[Step]:
    layout, config = site.layout, site.config
    yield from _rights(site, made)
    if not (config.source.location or config.probe.source.location):
        yield (
            "Give aadhpc its telemetry: run this again with --force and --probe. Or set source.location in "
            f"{layout.config} to the site's own monitoring, such as prometheus://host:9090 or kairosdb://host:8083.",
            [],
        )
    if config.verdicts.comment_field != "none":
        yield _comments(site), []
    if profiling:
        yield from _profiling(site)
    if not site.sweep_only and not site.hook_registered:
        yield _hook_line(site)
    yield from _services(site)
    if config.probe.source.location:
        yield from _probe(site)
    if config.advice.folder:
        yield from _advice(site)
    flag = "" if layout.is_system else f" --config {layout.config}"
    yield "Check every link, and again once some jobs have ended:", [f"{layout.aad()} doctor{flag}"]


def _comments(site: Installation) -> str:
    field, config = site.config.verdicts.comment_field, site.layout.config
    if site.config.verdicts.comment_style == "checked":
        why = "Jobs are private here, but any user can list the comments that were written. " * site.private_jobs
        return f"{why}Each job's {field} will say only `aad:checked`. Read the verdicts with `aad verdicts`."
    how = " with `sacctmgr show transactions`, despite PrivateData=jobs" * site.private_jobs
    return (
        f"Verdicts will go to each job's {field}. Every user can read them{how}, and Slurm keeps a copy that aadhpc "
        f"cannot erase. To keep them to yourself, set `comment_style: checked` or `comment_field: none` in {config} "
        "before starting the services."
    )


def _rights(site: Installation, made: Mapping[Folder, Outcome]) -> Iterator[Step]:
    try:
        pwd.getpwnam(site.user)
    except KeyError:
        if site.user != site.slurm_user:
            yield (
                "Make the service's user, with the same uid on slurmdbd's host:",
                [f"useradd --system --user-group --shell /usr/sbin/nologin {site.user}"],
            )
    if closed := closed_part_of_aadhpc(site.user):
        yield f"{site.user} cannot run {closed}, so the services would not start: {OPEN_INSTALLATION}.", []
    if unowned := [folder for folder, outcome in made.items() if outcome == "unowned"]:
        yield "As root, hand over the folders:", [f"chown {one.user}:{one.group} {one.path}" for one in unowned]
    if refused := [folder for folder, outcome in made.items() if outcome == "refused"]:
        yield (
            "Make the shared folders where root has the right to, such as on the file server:",
            [f"install -d -m {one.mode:o} -o {one.user} -g {one.group} {one.path}" for one in refused],
        )
    if site.user not in (site.slurm_user, "root"):
        yield (
            f"Let {site.user} write comments, and see every job:",
            [f"sacctmgr add user {site.user} Account=root MaxSubmitJobs=0 AdminLevel=Operator"],
        )


def _probe(site: Installation) -> Iterator[Step]:
    probe, folder = site.config.probe, site.layout.final(nodes.FOLDER)
    pip = Path(sys.executable).with_name("pip")
    needs = [f"the user {site.user}, with the same uid as here", *map(str, nodes.secret_files(probe))]
    yield (
        "Put the probe on each compute and login node. PACKAGE is what aadhpc was installed from. A node needs "
        f"Python 3.11 or later and {', and '.join(needs)}.",
        [
            f"cp -r {folder} aadhpc-node",
            f'{pip} wheel --no-deps --wheel-dir aadhpc-node "$PACKAGE"',
            f"{pip} download --dest aadhpc-node --requirement aadhpc-node/{nodes.REQUIREMENTS}",
            "clush -a --copy aadhpc-node --dest /root",
            f"clush -ab sh /root/aadhpc-node/{nodes.SCRIPT}",
        ],
    )
    if not identities_folder(site.config):
        yield (
            "The probe sends only counts to a server. To learn which programs jobs ran, set evidence.folder to a new "
            "folder that the nodes share, and run this again with --force.",
            [],
        )
    if site.user == "root":
        yield "The probe will run as root. To run it and the services as another user, give --user.", []
    if probe.listen:
        yield (
            f"Have Prometheus scrape port {probe.listen.rpartition(':')[2]} of each node at least once a minute. Let "
            "only Prometheus reach that port, since it shows which jobs and users are at work.",
            [],
        )


def _advice(site: Installation) -> Iterator[Step]:
    layout = site.layout
    yield (
        "Prepare advice once now, as cron will each night:",
        [f"sudo -u {site.user} {layout.aad()} advise --prepare --config {layout.config}"],
    )
    yield (
        f"Install aadhpc on the login nodes, with the same advice.folder in their configuration. For a line of advice "
        f"at each sbatch, see {bundled('slurm') / 'cli_filter.lua'}.",
        [],
    )


def _profiling(site: Installation) -> Iterator[Step]:
    yield (
        "Add these to slurm.conf, and restart slurmctld and each slurmd. Beware: while the profile file system is "
        "broken, job steps cannot start. Users can also switch profiling off, which leaves their jobs unscored.",
        re.findall(r"^#(\w+=.*)", (bundled("slurm") / "slurm.conf").read_text(), re.MULTILINE),
    )
    gather = (bundled("slurm") / "acct_gather.conf").read_text()
    yield (
        "Add these to acct_gather.conf. Every node and this host must see the folder, and Slurm never empties it.",
        re.findall(r"^\w+=.*", gather.replace("/shared/profile", site.config.source.location or ""), re.MULTILINE),
    )


def _hook_line(site: Installation) -> Step:
    path, line = site.layout.hook, f"EpilogSlurmctld={site.layout.hook}"
    if not (epilog := site.chained_epilog):
        return "Add this to slurm.conf on every host, and restart slurmctld:", [line]
    settings = hook.settings_file(path)
    if hook.settings_in(hook.head_of(site.layout.staged(settings))).get(hook.SITE_EPILOG) != epilog:
        return f"Set {hook.SITE_EPILOG}={epilog} in {settings}. Only then put this in its place in slurm.conf:", [line]
    what = f"In slurm.conf on every host, put this in place of {epilog}, which the hook will run. Restart slurmctld."
    return what, [line]


def _services(site: Installation) -> Iterator[Step]:
    layout, textfile = site.layout, site.config.status.textfile
    name = layout.name(site.config)
    wanted = ["worker.service"] * (not site.sweep_only) + ["sweep.timer"] + ["status.timer"] * bool(textfile)
    links = [
        f"systemctl link {layout.units}/{name}-*",
        *(f"ln -s {layout.final(folder)}/* {folder}/" for folder in ("/etc/cron.d", "/etc/logrotate.d")),
    ]
    yield (
        f"Start the services. {site.unit('watch.service')} and {site.unit('alerts.service')} are optional.",
        [
            *links * (not layout.is_system),
            "systemctl daemon-reload",
            f"systemctl enable --now {' '.join(map(site.unit, wanted))}",
        ],
    )
    if textfile:
        yield (
            f"For monitoring, link the figures into node_exporter's textfile folder, and give Prometheus the rules in "
            f"{bundled('etc') / 'prometheus'}:",
            [f"ln -s {textfile} /var/lib/prometheus/node-exporter/{name}.prom"],
        )
