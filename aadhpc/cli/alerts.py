import logging
import signal
import uuid
from collections.abc import Iterator
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.cli.output import Record, exit_at_once, print_records
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.times import iso

log = logging.getLogger(__name__)


@click.group("alerts")
def command() -> None:
    """Try the alert channels, see what is waiting, or send it.

    The channels are set under `alerts` in the configuration. `aad worker`, `aad sweep` and `aad watch` send
    alerts by themselves.

    \b
    Example:
      aad alerts test
    """


@command.command()
@options.configured()
@options.output_format
def test(config: Config, form: str) -> None:
    """Send a test message, which names no job, by every channel. Exits with 1 if any fails.

    \b
    Example:
      aad alerts test --config aadhpc.yaml
    """
    from aadhpc.service.alerts.channels import deliver
    from aadhpc.service.alerts.message import Message

    def outcome(channel: str) -> Record:
        try:
            deliver(channel, config.alerts, Message(str(uuid.uuid4()), "test"))
        except AadError as error:
            return {"channel": channel, "sent": False, "error": str(error)}
        return {"channel": channel, "sent": True, "error": ""}

    outcomes = list(map(outcome, _channels(config)))
    print_records(outcomes, form)
    if not all(one["sent"] for one in outcomes):
        click.get_current_context().exit(1)


@command.command()
@click.option("--follow", is_flag=True, help="Keep sending alerts as they come, in groups, until stopped.")
@options.configured("store")
def send(config: Config, follow: bool) -> None:
    """Send every alert that is waiting, now. Exits with 1 if a channel fails; its alerts stay.

    \b
    Example:
      aad alerts send
    """
    from aadhpc.service.alerts.sender import send_now, sending_alerts
    from aadhpc.store.database import Database

    channels, store = _channels(config), Path(config.verdicts.store)
    if not follow and not store.exists():
        log.warning("there is no verdict store %s yet, so nothing is waiting", store)
        return
    Database(store).close()  # a store that cannot be used is an error here, where a worker would only log it
    if not follow:
        if not send_now(config):
            click.get_current_context().exit(1)
        return
    signal.signal(signal.SIGTERM, exit_at_once)
    with sending_alerts(config):
        log.info("sending alerts from %s by %s", store, ", ".join(channels))
        while True:
            signal.pause()


@command.command()
@options.configured("store")
@options.output_format
def status(config: Config, form: str) -> None:
    """Show for each channel how many alerts are waiting, and why. Changes nothing.

    \b
    Example:
      aad alerts status --format json
    """
    from aadhpc.store.database import Database
    from aadhpc.store.outbox import ChannelState, Outbox

    def rows() -> Iterator[Record]:
        for channel in channels:
            outbox = Outbox(database, channel, config.alerts)
            (waiting, oldest), state = outbox.waiting(), outbox.state() or ChannelState(0)
            times = {"oldest": oldest, "last_sent": state.sent_at, "next_try": state.due or None}
            yield (
                {"channel": channel, "waiting": waiting}
                | {name: iso(at and round(at)) for name, at in times.items()}
                | {"failures": state.failures, "error": state.error}
            )

    channels = _channels(config)
    with Database(Path(config.verdicts.store), "read") as database:
        print_records(rows(), form)


def _channels(config: Config) -> list[str]:
    if not config.alerts.channels:
        raise InputError(
            "no alert channel is set; add syslog, mail, webhook or command under `alerts` in the configuration"
        )
    return config.alerts.channels
