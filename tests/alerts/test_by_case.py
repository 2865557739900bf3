from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from aadhpc.core.verdict import Finding, Program, judgement
from aadhpc.service.alerts import digest
from aadhpc.service.alerts.sender import send_now
from tests.support import aad

SIGNATURE = Finding("signature", "John the Ripper, a password cracker: the rule john matches /home/ada/a.out")


@pytest.fixture
def rerun(site, webhook):
    """Runs the same job again, and says whether that raised an alert."""
    config, ids = site.configure(webhook={"url": webhook.url}), iter(range(100, 200))

    def run(core_hours=1, **more):
        before = len(webhook.taken)
        site.store.add(replace(site.verdict(str(next(ids)), name="fit", cpus=60 * core_hours), **more))
        assert send_now(config)
        return len(webhook.taken) > before

    return run


def test_a_case_is_told_once_and_again_when_it_has_grown_tenfold(rerun):
    assert [rerun(hours) for hours in (20, 20, 150, 20, 1000, 1000)] == [True, False, False, True, False, True]


def test_a_tiny_case_is_not_told_again_for_growing_tenfold(rerun):
    assert [rerun(hours) for hours in (1, 50, 60)] == [True, False, True]


def test_a_case_is_told_again_when_a_signature_names_its_program(rerun, webhook):
    named = {"findings": (SIGNATURE,), "program": Program("/home/ada/@all <b>", "0" * 64)}
    assert [rerun(), rerun(**named), rerun(**named)] == [True, True, False]
    body = webhook.taken[-1].body
    assert "program `?all ?b?`, matches `John the Ripper`, case 1" in body["text"]
    assert body["alerts"][0]["case"] == 1


def test_a_run_after_its_case_was_confirmed_is_told(site, rerun):
    assert (rerun(), rerun()) == (True, False)
    closing = "--why", "seen", "--config", site.file, "--field", "none", "--log", site.file.with_name("log")
    assert aad("cases", "confirm", 1, *closing).status == 0
    assert rerun()


def test_the_digest_comes_once_a_day_from_its_hour_and_only_if_a_case_is_open(site, webhook, monkeypatch):
    site.store.add(small := site.verdict("1", cpus=1))
    site.store.add(large := site.verdict("2", user="bob", cpus=6000))
    site.configure(webhook={"url": webhook.url}, digest_hour=7)

    def digests_at(day, hour):
        at = datetime(2027, 1, day, hour, tzinfo=UTC).astimezone().replace(day=day, hour=hour).timestamp()
        monkeypatch.setattr(digest, "time", SimpleNamespace(time=lambda: at))
        assert site.alerts("send").status == 0
        return len(webhook.taken)

    assert [digests_at(*at) for at in ((4, 6), (4, 7), (4, 23), (5, 6), (5, 9))] == [0, 1, 1, 1, 2]
    body = webhook.taken[0].body
    assert (body["kind"], [case["user"] for case in body["alerts"]]) == ("digest", ["bob", "ada"])
    assert "2 open cases\ncase 2 of `bob`, program `c[.]sh`, 1 job, 100 core-hours" in body["text"]
    for stored in (small, large):
        site.store.supersede(judgement(stored.job, "normal", "root", "seen"))
    assert digests_at(6, 8) == 2
