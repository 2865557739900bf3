import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from unittest.mock import Mock

import pytest

from aadhpc.core.errors import UnavailableError
from aadhpc.core.verdict import judgement
from aadhpc.service.alerts import sender
from aadhpc.service.alerts.message import Message
from aadhpc.service.alerts.sender import send_now, sending_alerts
from aadhpc.store.journal import Journal
from aadhpc.store.outbox import Outbox
from aadhpc.testbed.servers.launch import free_port, wait_for


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(sender, "_POLL_SECONDS", 0.02)


def start_follower(site):
    return subprocess.Popen([sys.executable, "-m", "aadhpc", "alerts", "send", "--follow", "--config", site.file])


def test_without_a_channel_nothing_runs(site):
    threads = set(threading.enumerate())
    with sending_alerts(site.configure()):
        assert set(threading.enumerate()) <= threads
    site.alerts("send").fails_with(2, "no alert channel")


def test_only_new_suspect_verdicts_of_the_model_are_sent_and_only_once(site, webhook):
    before = site.verdict("1")
    site.store.add(before)
    site.configure(webhook={"url": webhook.url})
    first = site.verdict("2")
    site.store.add(first)  # no sender has run yet
    site.add("3", verdict="normal")
    site.add("4", verdict="unsure")
    site.add("5", hours_ago=24 * 200)  # found by a sweep of last year
    site.store.add(judgement(site.verdict("6").job, "abuse", "root", "seen"))
    site.store.add(cleared := site.verdict("7"))
    site.store.supersede(judgement(cleared.job, "normal", "root", "a benchmark"))
    site.store.supersede(replace(before, model="rescored"))
    assert site.status()["webhook"]["waiting"] == 1
    assert "max_age_hours" in site.alerts("send").err
    assert webhook.job_ids == [["2"]]

    site.store.supersede(replace(first, model="rescored"))
    assert site.alerts("send").status == 0
    assert len(webhook.tried) == 1


def test_a_later_edit_of_the_configuration_loses_nothing_and_a_new_channel_gets_no_history(site, webhook, tmp_path):
    send_now(site.configure(webhook={"url": webhook.url}))
    site.add("1")
    site.configure(webhook={"url": webhook.url}, command=["tee", str(tmp_path / "got")])
    assert site.alerts("send").status == 0
    assert webhook.job_ids == [["1"]]
    assert not (tmp_path / "got").exists()


def test_switching_a_channel_back_on_after_months_sends_no_history(site, webhook):
    send_now(site.configure(webhook={"url": webhook.url}))
    site.add("1")
    with site.store.transaction() as database:
        database.execute("UPDATE verdicts SET scored_at = scored_at - 1e7, ended = ended - 1e7")
    site.configure(webhook={"url": webhook.url})
    site.add("2")
    site.alerts("send")
    assert webhook.job_ids == [["2"]]


def test_an_array_whose_verdicts_come_over_a_while_is_one_message(site, webhook):
    config = site.configure(webhook={"url": webhook.url}).alerts
    outbox = Outbox(site.store, "webhook", config)
    for part in range(5):
        site.add(*(f"9_{task}" for task in range(200 * part, 200 * part + 200)))
        outbox.collect()
        site.let_pass(config.quiet / 2)
        assert outbox.next_group(patient=True) is None
    site.add("10", user="bob")
    outbox.collect()
    site.let_pass(config.quiet / 2)
    message = Message(*outbox.next_group(patient=True))
    assert (message.user, len(message.alerts)) == ("ada", 1000)
    assert len(message.as_record()["text"]) < 2000, "chat tools refuse long texts"
    outbox.note_sent(message.id)
    assert outbox.next_group(patient=True) is None


def test_a_group_that_never_goes_quiet_is_sent_at_the_limit(site, webhook):
    config = site.configure(webhook={"url": webhook.url}, quiet=1000, longest_wait=1500).alerts
    outbox = Outbox(site.store, "webhook", config)
    for job_id in "123":
        assert outbox.next_group(patient=True) is None
        site.add(job_id)
        outbox.collect()
        site.let_pass(600)
    assert len(outbox.next_group(patient=True).alerts) == 3


def test_a_dead_webhook_loses_nothing_and_is_tried_ever_more_seldom(site, webhook):
    config = site.configure(webhook={"url": f"http://127.0.0.1:{free_port()}"})
    outbox, waits = Outbox(site.store, "webhook", config.alerts), []
    site.add("1")
    for _ in range(8):
        began = time.time()
        site.alerts("send").fails_with(1, "waiting", "refused")
        waits.append((outbox.state().due - time.time(), outbox.state().due - began))
    for (least, most), wait in zip(waits, [5, 10, 20, 40, 80, 160, 300, 300], strict=True):
        assert least <= wait <= most
    assert outbox.next_group(patient=True) is None
    assert site.status()["webhook"].items() >= {"waiting": 1, "failures": 8, "last_sent": None}.items()
    assert "webhook" in Journal(site.store).errors(0)[0].message

    site.let_pass(300)
    with sending_alerts(site.configure(webhook={"url": webhook.url})):
        wait_for(lambda: webhook.taken, "the retry")
    assert webhook.job_ids == [["1"]]
    assert site.status()["webhook"].items() >= {"waiting": 0, "failures": 0, "error": ""}.items()


def test_a_message_that_is_always_refused_does_not_block_the_rest(site, webhook):
    webhook.status = lambda body: 400 if body["user"] == "ada" else 200
    site.configure(webhook={"url": webhook.url})
    site.add("1")
    site.alerts("send")
    site.add("2", user="bob")
    assert site.alerts("send").status == 1
    assert webhook.job_ids == [["2"]]


def test_a_hanging_webhook_holds_up_neither_the_store_nor_another_channel(site, webhook, tmp_path):
    webhook.answering.clear()
    got = tmp_path / "got"
    with sending_alerts(
        site.configure(webhook={"url": webhook.url}, command=["tee", "-a", str(got)], quiet=0, timeout=600)
    ):
        site.add("1")
        wait_for(lambda: webhook.tried, "the post")
        site.add("2")
        wait_for(lambda: got.exists() and '"job_id": "2"' in got.read_text(), "the command")
        assert not webhook.taken
        webhook.answering.set()
    assert webhook.job_ids == [["1"], ["2"]]


def test_leaving_gives_up_on_a_hanging_webhook_and_keeps_the_alert(site, webhook):
    webhook.answering.clear()
    config = site.configure(webhook={"url": webhook.url}, quiet=0, timeout=0.2)
    outbox = Outbox(site.store, "webhook", config.alerts)
    with sending_alerts(config):
        site.add("1")
        assert "no answer" in wait_for(lambda: (state := outbox.state()) and state.error, "the failure")
    assert site.status()["webhook"]["waiting"] == 1


def test_only_the_last_sender_to_leave_cuts_a_group_short(site, webhook):
    config = site.configure(webhook={"url": webhook.url})
    with sending_alerts(config):
        wait_for(Outbox(site.store, "webhook", config.alerts).state, "the worker's sender")
        with sending_alerts(config):
            site.add("9_1")
        site.add("9_2")
    assert webhook.job_ids == [["9_1", "9_2"]]


def test_senders_side_by_side_send_each_alert_once(site, webhook):
    config = site.configure(webhook={"url": webhook.url}, quiet=0)
    with sending_alerts(config), sending_alerts(config), sending_alerts(config):
        for job_id in range(40):
            site.add(str(job_id), user=f"user{job_id}")
        assert send_now(config)
    assert sorted(int(job_id) for (job_id,) in webhook.job_ids) == list(range(40))


def test_kill_9_in_the_middle_of_a_post_loses_nothing(site, webhook):
    site.configure(webhook={"url": webhook.url}, quiet=0, timeout=600)
    site.add("1", "2")
    webhook.status = lambda body: 503
    webhook.answering.clear()
    with start_follower(site) as follower:
        try:
            wait_for(lambda: webhook.tried, "the post")
        finally:
            follower.kill()
    webhook.status = lambda body: 200
    webhook.answering.set()
    site.add("3")
    with start_follower(site) as follower:
        try:
            wait_for(lambda: len(webhook.taken) == 2, "both messages")
        finally:
            follower.send_signal(signal.SIGTERM)
    assert follower.returncode == 0
    assert webhook.job_ids == [["1", "2"], ["3"]]
    assert webhook.taken[0].body == webhook.tried[0].body, "a receiver can tell a repeat by its id"


def test_a_failing_store_is_logged_and_does_not_reach_the_caller(site, webhook, caplog, monkeypatch):
    config = site.configure(webhook={"url": webhook.url})
    monkeypatch.setattr(Outbox, "collect", Mock(side_effect=UnavailableError("the disk is full")))
    with sending_alerts(config):
        site.add("1")
        wait_for(lambda: "disk is full" in caplog.text, "the error")
        monkeypatch.undo()
    assert webhook.job_ids == [["1"]]
