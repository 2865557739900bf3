"""The configuration file. Every key has a default, and flags override it."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.metrics import Metric, Seconds, TagValues
from aadhpc.core.times import DAY
from aadhpc.core.verdict import CommentStyle
from aadhpc.core.yaml_file import read_yaml

VERSION = 1
SYSTEM_CONFIG = Path("/etc/aadhpc/aadhpc.yaml")

CommentField = Literal["AdminComment", "SystemComment", "Comment", "none"]
Rate = Annotated[float, Meta(gt=0)]
Wait = Annotated[float, Meta(ge=0, le=DAY)]
Names = tuple[str | int, ...]
Facility = Literal[
    "user", "daemon", "auth", "authpriv", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7"
]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


Schema = TypeVar("Schema", bound=Section)


class Access(Section, frozen=True):
    location: str | None = None
    user: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    timeout: Seconds = 60


class SourceConfig(Access, frozen=True):
    token_file: str | None = None
    grafana_datasource: str | None = None
    node_tag: str | None = None
    tags: dict[str, TagValues] = field(default_factory=dict)
    queries_a_second: Rate | None = None


class JobsConfig(Access, frozen=True):
    """Job records from somewhere other than Slurm's accounting.

    `columns` maps our names to a table's. `header` names the columns of a file that has none.
    """

    timezone: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    longest_run_days: Annotated[float, Meta(gt=0, le=3660)] = 365
    header: str | tuple[str, ...] = ()

    @property
    def header_names(self) -> tuple[str, ...]:
        return tuple(re.findall(r"[^,\s]+", self.header)) if isinstance(self.header, str) else self.header


class SeriesConfig(Section, frozen=True):
    preset: str | None = None
    metrics: tuple[str | Metric, ...] = ()
    step: Seconds | None = None
    max_gap: Seconds | None = None


class SlurmConfig(Section, frozen=True):
    interface: Literal["commands", "pyslurm"] = "commands"
    bin_dir: str | None = None
    cluster: str | None = None
    timeout: Seconds = 60
    calls_a_second: Rate = 50
    writers: Annotated[int, Meta(ge=1, le=64)] = 8
    shared_nodes: bool = True


class VerdictsConfig(Section, frozen=True):
    comment_field: CommentField = "AdminComment"
    comment_style: CommentStyle = "full"
    store: str = "/var/lib/aadhpc/verdicts.db"
    log: str = "/var/log/aadhpc/verdicts.jsonl"
    retention_days: Annotated[float, Meta(ge=1)] | None = 365


class ExemptConfig(Section, frozen=True):
    users: Names = ()
    accounts: Names = ()
    partitions: Names = ()
    qos: Names = ()


class WorkerConfig(Section, frozen=True):
    spool: str = "/var/spool/aadhpc"
    telemetry_wait: Annotated[float, Meta(ge=0, le=DAY)] = 120
    strikes: Annotated[int, Meta(ge=1)] = 5


class SweepConfig(Section, frozen=True):
    look_back_hours: Annotated[float, Meta(gt=0, le=24 * 31)] = 2


class StatusConfig(Section, frozen=True):
    textfile: str | None = None


class BackupConfig(Section, frozen=True):
    archive: str | None = None
    metrics: tuple[str | Metric, ...] = ()
    catch_up_days: Annotated[int, Meta(ge=0, le=3660)] = 31
    prune_profiles_after: Annotated[float, Meta(ge=0)] | None = None
    copy_store: bool = True


class SyslogConfig(Section, frozen=True):
    address: str
    facility: Facility = "daemon"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"/.+|(udp|tcp)://[^/@]+:\d{1,5}", self.address):
            raise ValueError("write address as a socket's full path, or as udp://host:port or tcp://host:port")


class MailConfig(Section, frozen=True):
    host: Annotated[str, Meta(min_length=1)]
    port: Annotated[int, Meta(ge=1, le=65_535)]
    to: str | Annotated[tuple[str, ...], Meta(min_length=1)]
    sender: str = field(name="from")
    tls: Literal["starttls", "implicit", "none"] = "starttls"
    user: str | None = None
    password_file: str | None = None
    ca_file: str | None = None

    def __post_init__(self) -> None:
        for address in (self.sender, *self.recipients):
            if not re.fullmatch(r"[\w.+=%'-]+(@[\w.-]+)?", address, re.ASCII):
                raise ValueError(f"{address!r} is not one plain address, such as hpc@example.org")
        if (self.user is None) != (self.password_file is None):
            raise ValueError("set both user and password_file, or neither")
        if self.user and self.tls == "none":
            raise ValueError("a password is sent only over TLS; set tls to starttls or implicit")

    @property
    def recipients(self) -> tuple[str, ...]:
        return (self.to,) if isinstance(self.to, str) else self.to


class WebhookConfig(Section, frozen=True):
    url: str | None = None
    url_file: str | None = None
    token_file: str | None = None
    ca_file: str | None = None
    proxy: str | None = None
    text_only: bool = False
    format: Literal["json", "teams"] = "json"

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_file is None):
            raise ValueError("set either url or url_file")
        if self.text_only and self.format != "json":
            raise ValueError(f"text_only does not go with the format {self.format}; leave it out")


class AlertsConfig(Section, frozen=True):
    """`written_at` is no setting: it is when the file was last changed, and so where a new channel begins."""

    syslog: SyslogConfig | None = None
    mail: MailConfig | None = None
    webhook: WebhookConfig | None = None
    command: Annotated[tuple[str | int, ...], Meta(min_length=1)] | None = None
    quiet: Wait = 120
    longest_wait: Wait = 900
    timeout: Seconds = 10
    max_age_hours: Annotated[float, Meta(gt=0, le=1e6)] = 72
    digest_hour: Annotated[int, Meta(ge=0, le=23)] | None = None
    written_at: float | None = field(default=None, name="_written_at")

    @property
    def channels(self) -> list[str]:
        return [name for name in ("syslog", "mail", "webhook", "command") if getattr(self, name)]


class WatchConfig(Section, frozen=True):
    period: Annotated[float, Meta(ge=1, le=3600)] = 60
    checks: Annotated[int, Meta(ge=1)] = 3
    lag: Annotated[float, Meta(ge=0, le=3600)] = 30
    sstat_jobs_a_second: Annotated[float, Meta(gt=0, le=10_000)] = 10


class DiagnosisConfig(Section, frozen=True):
    """Without a location of its own, `source` is the one that jobs are scored from."""

    model: str | None = None
    source: SourceConfig = field(default_factory=SourceConfig)
    idle_nodes: bool = False
    seconds: Seconds = 20


class ProbeConfig(Section, frozen=True):
    """The nodes write to `source`, unless they `listen` for Prometheus. Jobs are scored from it either way."""

    source: SourceConfig = field(default_factory=SourceConfig)
    listen: str | None = None
    model: str | None = None
    node: str | None = None
    rate: Annotated[float, Meta(ge=1, le=1000)] = 49
    keep_days: Annotated[float, Meta(ge=1)] | None = 31
    archive: str | None = None

    @property
    def folder(self) -> Path | None:
        """The source, unless that is a server."""
        return Path(location) if (location := self.source.location) and "://" not in location else None


class EvidenceConfig(Section, frozen=True):
    """What is kept of what jobs ran. The probes write to `folder`, which by default is inside their own."""

    folder: str | None = None
    command_lines: bool = True
    rules: str | None = None
    cluster_networks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for network in self.cluster_networks:
            try:
                ipaddress.ip_network(network, strict=False)
            except ValueError:
                raise ValueError(f"cluster_networks has {network!r}; write a network as 192.0.2.0/24") from None


class RetrainConfig(Section, frozen=True):
    """`labels` are files such as `aad campaign` writes. At most `most_jobs` of the last `days` are read."""

    labels: str | tuple[str, ...] = ()
    days: Annotated[float, Meta(gt=0, le=3660)] = 7
    cases_a_day: Rate = 5
    most_jobs: Annotated[int, Meta(ge=10)] = 4000

    @property
    def label_files(self) -> tuple[str, ...]:
        return (self.labels,) if isinstance(self.labels, str) else self.labels


class AdviceConfig(Section, frozen=True):
    """`aad advise --prepare` writes to `folder`, and users read it on the login nodes."""

    folder: str | None = None


class Config(Section, frozen=True):
    version: int = VERSION
    timezone: str | None = None
    model: str | None = None
    second_model: str | None = None
    source: SourceConfig = field(default_factory=SourceConfig)
    jobs: JobsConfig = field(default_factory=JobsConfig)
    series: SeriesConfig = field(default_factory=SeriesConfig)
    slurm: SlurmConfig = field(default_factory=SlurmConfig)
    verdicts: VerdictsConfig = field(default_factory=VerdictsConfig)
    exempt: ExemptConfig = field(default_factory=ExemptConfig)
    worker: WorkerConfig = field(default_factory=WorkerConfig)
    sweep: SweepConfig = field(default_factory=SweepConfig)
    status: StatusConfig = field(default_factory=StatusConfig)
    backup: BackupConfig = field(default_factory=BackupConfig)
    alerts: AlertsConfig = field(default_factory=AlertsConfig)
    watch: WatchConfig = field(default_factory=WatchConfig)
    diagnosis: DiagnosisConfig = field(default_factory=DiagnosisConfig)
    probe: ProbeConfig = field(default_factory=ProbeConfig)
    evidence: EvidenceConfig = field(default_factory=EvidenceConfig)
    retrain: RetrainConfig = field(default_factory=RetrainConfig)
    advice: AdviceConfig = field(default_factory=AdviceConfig)


def load_config(path: str | Path | None = None) -> Config:
    """Read `path`, else $AADHPC_CONFIG, else the system's file. With none of them, the defaults."""
    path = path or os.environ.get("AADHPC_CONFIG")
    if not path:
        if not os.path.lexists(SYSTEM_CONFIG):
            return Config()
        path = SYSTEM_CONFIG
    settings = read_settings(Path(path), VERSION, "the configuration", "etc/aadhpc.yaml")
    settings |= {key: {"location": settings[key]} for key in ("source", "jobs") if isinstance(settings.get(key), str)}
    for key in ("diagnosis", "probe"):
        if isinstance(section := settings.get(key), dict) and isinstance(section.get("source"), str):
            settings[key] = section | {"source": {"location": section["source"]}}
    if isinstance(alerts := settings.get("alerts"), dict):
        # Unlike the modification time, this is not carried over by a copy.
        settings["alerts"] = alerts | {"_written_at": Path(path).stat().st_ctime}
    return validated(settings, Config, Path(path))


def read_settings(path: Path, newest: int, what: str, example: str) -> dict[str, Any]:
    """The keys of a YAML file whose version is at most `newest`. Messages call it `what`, and point to `example`."""
    settings = read_yaml(path, what)
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold `key: value` lines, as in {example}")
    if isinstance(version := settings.get("version"), int) and version > newest:
        raise InputError(f"{path} has version {version}, and this release reads {newest}; upgrade aadhpc")
    # A section whose keys are all commented out reads as null.
    return {key: value for key, value in settings.items() if value is not None}


def validated(settings: dict[str, Any], schema: type[Schema], path: Path) -> Schema:
    try:
        return msgspec.convert(settings, schema, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {_explain(str(error), schema)}") from error


def _explain(message: str, root: type[Section]) -> str:
    """Turn msgspec's message into one that uses the file's own words and offers a fix."""
    problem, _, place = message.partition(" - at `$")
    place = place.strip(".`")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        key = f"{place}.{unknown[1]}".lstrip(".")
        return f"unknown key {key!r}. {suggestion(unknown[1], _choices_at(place, root), most=12)}"
    if invalid := re.fullmatch(r"Invalid enum value '(.*)'", problem, re.DOTALL):
        return f"{place} cannot be {invalid[1]!r}. {suggestion(invalid[1], _choices_at(place, root))}"
    return f"{place or 'the file'}: {problem[0].lower()}{problem[1:]}"


def _choices_at(place: str, root: type[Section]) -> list[str]:
    """The keys, or the values, that the schema allows at a path such as `series.metrics[0].kind`."""
    inspect = msgspec.inspect
    schema = inspect.type_info(root)
    for part in re.findall(r"\w+|\[\d+\]", place):
        if isinstance(schema, inspect.StructType):
            schema = next(entry.type for entry in schema.fields if entry.encode_name == part)
        elif isinstance(schema, inspect.CollectionType):
            schema = schema.item_type
        if isinstance(schema, inspect.UnionType):
            wanted = (inspect.StructType, inspect.LiteralType)
            schema = next((option for option in schema.types if isinstance(option, wanted)), schema)
    if isinstance(schema, inspect.LiteralType):
        return [str(value) for value in schema.values]
    fields = schema.fields if isinstance(schema, inspect.StructType) else ()
    return [entry.encode_name for entry in fields if not entry.encode_name.startswith("_")]
