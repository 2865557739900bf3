import json
import re
import ssl
import sys
from pathlib import Path

import pytest
import trustme

from aadhpc.store.outbox import insert_alerts
from aadhpc.testbed.servers.launch import free_port, wait_for
from aadhpc.testbed.servers.receivers import start_mail_server, start_syslog, start_webhook
from tests.support import aad

AWKWARD_TEXTS = [
    "<script>alert(1)</script> <!channel> <@U1>",
    "=cmd|' /C calc'!A0",
    "x\r\nBcc: eve@example.org\n\n.\n\x1b[2J\x00\u2028",
    "`@everyone` [a](https://example.org) example.org #general",
    "=?utf-8?q?=0ABcc:_eve?=",
    "é" * 5000,
]
MAIL = {"host": "127.0.0.1", "from": "aadhpc@example.org", "to": ["a@example.org", "b@example.org"]}


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """A server's context, and the file of the CA that signed its certificate."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file := tmp_path_factory.mktemp("tls") / "ca.pem")
    return context, str(ca_file)


def secret_file(path, text):
    path.write_text(text + "\n")
    return str(path)


def test_users_text_stays_text_in_every_channel(site, webhook, tmp_path):
    with start_mail_server() as (port, mails), start_syslog("unix", tmp_path / "log") as (address, next_line):
        config = site.configure(
            webhook={"url": webhook.url}, mail=MAIL | {"port": port, "tls": "none"}, syslog={"address": address}
        )
        for text in AWKWARD_TEXTS:
            record = dict.fromkeys(("job_id", "user", "cluster", "account", "node", "name"), text) | {"score": 0.9}
            with site.store.transaction() as database:
                insert_alerts(database, config.alerts.channels, "running-job", [record])
            outcome = site.alerts("send")
            assert outcome.status == 0
            assert [line.isprintable() for line in outcome.err.splitlines()] == [True] * 3

            line = next_line()
            assert line.isprintable()
            assert len(line.encode()) <= 2048

            recipients, mail = mails.pop()
            assert recipients == MAIL["to"]
            assert "Bcc" not in mail
            assert mail["Subject"].isprintable()
            assert mail.get_content_type() == "text/plain"
            assert [line.isprintable() for line in mail.get_content().splitlines()] == [True] * 3

            body = webhook.taken.pop().body
            assert body["alerts"] == [record], "programs get the text as it was"
            assert not re.search(r"[<>@#|(/\x1b\r]|example\.org", body["text"])
            assert (body["text"].count("\n"), body["text"].count("`")) == (2, 14)


@pytest.mark.parametrize("transport", ["unix", "unix-stream", "udp", "tcp"])
def test_syslog(site, tmp_path, transport):
    with start_syslog(transport, tmp_path / "log") as (address, next_line):
        site.configure(syslog={"address": address, "facility": "local3"})
        site.add("12_3")
        assert site.alerts("send").status == 0
        head = r"aadhpc\[\d+\]:" if "unix" in transport else r"1 \S+ \S+ aadhpc \d+ - -"
        assert re.fullmatch(
            rf"<156>{head} 1 suspect job of ada on lab: 12_3; .*score 0.97, node n1, case 1", next_line()
        )


@pytest.mark.filterwarnings("ignore")  # aiosmtpd's, about its own attributes
@pytest.mark.parametrize("mode", ["starttls", "implicit"])
def test_mail_with_tls_and_a_login(site, tmp_path, tls, mode):
    from aiosmtpd.smtp import AuthResult

    options = {"tls_context": tls[0]} if mode == "starttls" else {"ssl_context": tls[0], "auth_require_tls": False}
    options["authenticator"] = lambda *given: AuthResult(success=given[-1] == (b"aad", b"s3cret"), handled=False)
    with start_mail_server(auth_required=True, **options) as (port, mails):
        mail = MAIL | {"port": port, "tls": mode, "user": "aad", "password_file": secret_file(tmp_path / "p", "wr0ng")}
        site.configure(mail=mail)
        site.add("1", "2")
        site.alerts("send").fails_with(1, "certificate", "ca_file")
        site.configure(mail=mail | {"ca_file": tls[1]})
        refused = site.alerts("send")
        refused.fails_with(1, "refused the login")
        assert "wr0ng" not in refused.err
        secret_file(tmp_path / "p", "s3cret")
        assert site.alerts("send").status == 0
    ((_, sent),) = mails
    assert sent["Subject"] == "[aadhpc] 2 suspect jobs of ada on lab: 1, 2"
    assert "job 2, score 0.97, node n1" in sent.get_content()


def test_mail_is_not_sent_in_the_clear_unless_that_was_asked_for(site):
    with start_mail_server() as (port, mails):
        site.configure(mail=MAIL | {"port": port})
        site.add("1")
        site.alerts("send").fails_with(1, "STARTTLS", "alerts.mail.tls")
    assert not mails


def test_a_webhook_gets_versioned_fields_and_its_secrets_reach_no_message(site, tmp_path, tls):
    with start_webhook(tls[0]) as webhook:
        files = {"url_file": f"{webhook.url}/hooks/s3cret", "token_file": "t0ken-s3cret"}
        settings = {key: secret_file(tmp_path / key, text) for key, text in files.items()}
        site.configure(webhook=settings)
        site.add("1")
        failures = [site.alerts("send")]
        failures[0].fails_with(1, "TLS", "ca_file")
        site.configure(webhook=settings | {"ca_file": tls[1]})
        for status in (500, 307):
            webhook.status = lambda body, status=status: status
            failures.append(site.alerts("send"))
            failures[-1].fails_with(1, f"HTTP {status}")
        assert "s3cret" not in str([failures, site.status(), site.alerts("test")])
        webhook.status = lambda body: 200
        assert site.alerts("send").status == 0
    assert {post.path for post in webhook.tried} == {"/hooks/s3cret"}, "a redirect is not followed"
    ((_, headers, body),) = webhook.taken
    assert (headers["Authorization"], headers["Idempotency-Key"]) == ("Bearer t0ken-s3cret", body["id"])
    assert body.items() >= {"version": 1, "kind": "finished-job", "user": "ada", "cluster": "lab", "count": 1}.items()
    assert body["alerts"][0].items() >= {"job_id": "1", "verdict": "suspect", "score": 0.97}.items()


def test_a_webhook_through_a_proxy_with_text_only(site, webhook):
    behind = f"http://127.0.0.1:{free_port()}/hook"
    site.configure(webhook={"url": behind, "proxy": webhook.url, "text_only": True})
    assert site.alerts("test").status == 0
    assert (webhook.taken[0].path, list(webhook.taken[0].body)) == (behind, ["text"])


def test_teams_gets_a_card_in_which_names_stay_text(site, webhook):
    site.configure(webhook={"url": webhook.url, "format": "teams"})
    for number, text in enumerate([*AWKWARD_TEXTS, "{{DATE(2026-01-01T00:00:00Z)}} <at>ada</at>"]):
        site.add(str(number + 1), name=text, user=text)
    assert site.alerts("send").status == 0
    assert len(webhook.taken) == len(AWKWARD_TEXTS) + 1
    for post in webhook.taken:
        (attachment,) = post.body.pop("attachments")
        assert (post.body, attachment["content"]["type"]) == ({"type": "message"}, "AdaptiveCard")
        assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        title, job, _ = (run["text"] for block in attachment["content"]["body"] for run in block["inlines"])
        assert title.startswith("aadhpc: 1 suspect job of ")
        assert "score 0.97" in job
        assert not re.search(r"[<>{}@\n]|example\.org", title + job)


@pytest.mark.parametrize(("form", "warned"), [("json", True), ("teams", False)])
def test_a_trial_warns_that_teams_drops_plain_json(site, webhook, monkeypatch, form, warned):
    monkeypatch.setattr("aadhpc.service.alerts.channels._TEAMS_WORKFLOWS", ("127.0.0.1",))
    site.configure(webhook={"url": webhook.url, "format": form})
    outcome = site.alerts("test")
    assert (outcome.status, "format to teams" in outcome.err) == (0, warned)


@pytest.mark.parametrize("url", ["s3cret", "file:///s3cret", "http://u:s3cret@127.0.0.1:0/", "http://[s3cret"])
def test_a_bad_webhook_address_is_not_repeated(site, url):
    site.configure(webhook={"url": url})
    outcome = site.alerts("test")
    assert (outcome.status, "https://host/path" in outcome.out, "s3cret" in str(outcome)) == (1, True, False)


def test_a_command_gets_json_and_no_shell_and_no_password(site, tmp_path, monkeypatch):
    monkeypatch.setenv("AADHPC_SOURCE_PASSWORD", "s3cret")
    script = 'cat > "$1"; echo "$2 $AADHPC_SOURCE_PASSWORD" > "$1.rest"'
    site.configure(command=["sh", "-c", script, "sh", str(tmp_path / "got"), "$HOME;*"])
    site.add("1", user=AWKWARD_TEXTS[1])
    assert site.alerts("send").status == 0
    assert json.loads((tmp_path / "got").read_text())["alerts"][0]["user"] == AWKWARD_TEXTS[1]
    assert (tmp_path / "got.rest").read_text() == "$HOME;* \n"


def test_a_command_that_overruns_is_stopped_with_its_children(site, tmp_path):
    site.configure(command=["sh", "-c", 'sleep 600 & echo $! > "$0"; wait', str(tmp_path / "pid")], timeout=2)
    site.add("1")
    site.alerts("send").fails_with(1, "stopped after 2 s")
    child = Path("/proc", (tmp_path / "pid").read_text().strip())
    wait_for(lambda: not (child / "cwd").exists(), "the child to end")
    assert site.status()["command"]["waiting"] == 1


def test_the_test_tries_every_channel_and_names_what_failed(site, webhook, tmp_path):
    site.configure(
        syslog={"address": str(tmp_path / "absent")},
        mail=MAIL | {"port": free_port()},
        webhook={"url": webhook.url},
        command=[sys.executable, "-c", "raise SystemExit('no ticket system')"],
    )
    outcome = site.alerts("test", "--format", "json")
    errors = {row["channel"]: row["error"] for row in map(json.loads, outcome.out.splitlines())}
    assert (outcome.status, errors["webhook"]) == (1, "")
    assert "No such file" in errors["syslog"]
    assert "refused" in errors["mail"]
    assert errors["command"].endswith("status 1: no ticket system")
    assert webhook.taken[0].body.items() >= {"kind": "test", "alerts": []}.items()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("command: notify --all", "expected `array"),
        ("syslog: {address: loghost}", "udp://host:port"),
        ("webhook: {}", "either url or url_file"),
        ("webhook: {ulr: x}", "Did you mean 'url'"),
        ("mail: {host: h, port: 1, to: a, form: b}", "Did you mean 'from'"),
        ('mail: {host: h, port: 1, from: a, to: "b\\nBcc: c"}', "not one plain address"),
        ("mail: {host: h, port: 1, from: a, to: b, tls: none, user: u, password_file: p}", "only over TLS"),
    ],
)
def test_a_mistake_in_a_channel_is_named(tmp_path, text, words):
    (tmp_path / "aadhpc.yaml").write_text(f"alerts:\n  {text}")
    aad("alerts", "status", "--config", tmp_path / "aadhpc.yaml").fails_with(2, "alerts.", words)
