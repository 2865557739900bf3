"""What is left for the administrator to do after `aad init`."""

import pwd
import re
from collections.abc import Iterator, Sequence

from aadhpc.admin.init import hook
from aadhpc.admin.init.layout import Installation
from aadhpc.admin.init.rights import OPEN_INSTALLATION, closed_part_of_aadhpc
from aadhpc.admin.init.templates import Folder
from aadhpc.core.files import bundled

# What to do, and the lines to type or paste.
Step = tuple[str, Sequence[str]]


def next_steps(site: Installation, unowned: Sequence[Folder], *, profiling: bool) -> Iterator[Step]:
    layout, config = site.layout, site.config
    yield from _rights(site, unowned)
    if not config.source.location:
        yield (
            f"Set source.location in {layout.config}. Prefer monitoring that the site already has, such as "
            "prometheus://host:9090 or kairosdb://host:8083. If it has none, see `aad init --help` on --profiling.",
            [],
        )
    if (field := config.verdicts.comment_field) != "none":
        yield (
            f"Verdicts will go to each job's {field}, which by default every user can read. To keep them to yourself, "
            f"set `comment_field: none` in {layout.config} before starting the services.",
            [],
        )
    if profiling:
        yield from _profiling(site)
    if not site.sweep_only and not site.hook_registered:
        yield _hook_line(site)
    yield from _services(site)
    flag = "" if layout.is_system else f" --config {layout.config}"
    yield "Check every link, and again once some jobs have ended:", [f"{layout.aad()} doctor{flag}"]


def _rights(site: Installation, unowned: Sequence[Folder]) -> Iterator[Step]:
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
    if unowned:
        yield "As root, hand over the folders:", [f"chown {one.user}:{one.group} {one.path}" for one in unowned]
    if site.user not in (site.slurm_user, "root"):
        yield (
            f"Let {site.user} write comments, and see every job:",
            [f"sacctmgr add user {site.user} Account=root MaxSubmitJobs=0 AdminLevel=Operator"],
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
