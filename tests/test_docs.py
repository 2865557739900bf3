"""The manual against the product: its commands, flags, links and benchmarks all exist."""

import io
import re
import shlex

import click
import pytest

from aadhpc.cli.main import root
from aadhpc.testbed.checkout import CHECKOUT

PAGES = [
    CHECKOUT / "README.md",
    *sorted((CHECKOUT / "model").rglob("README.md")),
    *sorted((CHECKOUT / "docs").glob("*.md")),
]
FENCED = re.compile(r"^ *```\w*\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
INVOCATION = re.compile(r"(?:^|[\s/(])aad(?: |-(?=(?:backup|dataset|train)(?:\s|$)))([a-z].*)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))


def problem_with(typed, whole):
    """What the command line would object to. Unless it is `whole`, it may leave out values and required flags."""
    lexer = shlex.shlex(typed, posix=True, punctuation_chars=True)
    lexer.whitespace_split, words = True, []
    for word in lexer:
        if set(word) <= set("|&;<>()"):
            break
        words.append(word)
    command = root
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        if not (command := command.get_command(None, words.pop(0))):
            return "no such command"
    known = {"--", "--help", "--version", *(flag for one in command.params for flag in one.opts + one.secondary_opts)}
    own = words[: words.index("--")] if "--" in words else words
    if unknown := {word.partition("=")[0] for word in own if word.startswith("--")} - known:
        return f"no such flag: {unknown}"
    if whole and not isinstance(command, click.Group) and not {"--help", "--version"} & set(own):
        try:
            command.make_context("aad", words, help_option_names=["-h", "--help"])  # click keeps the first it sees
        except click.ClickException as error:
            return error.format_message()
        except click.Abort:
            pass  # it got as far as asking for confirmation
    return None


def problems_in(text):
    blocks = [line for block in FENCED.findall(text) for line in block.replace("\\\n", " ").splitlines()]
    inline = re.findall(r"`([^`]+)`", " ".join(FENCED.sub("", text).split()))
    lines = [(line.partition(" # ")[0], "─" not in line and not re.search("[$…]", line[2:])) for line in blocks]
    return {
        line: problem
        for line, whole in lines + [(line, False) for line in inline]
        if (found := INVOCATION.search(line)) and "─" not in line and (problem := problem_with(found[1], whole))
    }


def test_the_check_finds_mistakes():
    text = "`aad scores` and `aad score --sourc x`\n```sh\naad-train --out m\naad jobs --format xml\naad jobs\n```\n"
    assert list(problems_in(text)) == [
        "aad-train --out m",
        "aad jobs --format xml",
        "aad scores",
        "aad score --sourc x",
    ]


@each_page
def test_its_commands_would_be_accepted(page, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert problems_in(page.read_text()) == {}


@pytest.mark.parametrize("name", root.list_commands(None))
def test_the_examples_in_the_help_would_be_accepted(name):
    command = root.get_command(None, name)
    for one in (command, *getattr(command, "commands", {}).values()):
        assert problems_in(f"```\n{re.split('Examples?:', one.help)[1]}\n```") == {}


@each_page
def test_its_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], file


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert [page.name for page in (CHECKOUT / "docs").glob("*.md") if f"(docs/{page.name}" not in readme] == []


def test_every_benchmark_is_in_the_manual_and_in_make_bench():
    benchmarks = {
        path.stem
        for path in (CHECKOUT / "tools/bench").glob("*.py")
        if not any(f"tools.bench.{path.stem} import" in other.read_text() for other in path.parent.glob("*.py"))
        or "__main__" in path.read_text()
    }
    made = re.search(r"BENCHMARKS \?=(.*?)\n\n", (CHECKOUT / "Makefile").read_text(), re.DOTALL)[1]
    assert set(re.findall(r"\w+", made)) == benchmarks
    manual = "\n".join(page.read_text() for page in PAGES)
    assert {name for name in benchmarks if not re.search(rf"`{name}`|bench[./]{name}\b|=.?{name}\b", manual)} == set()
