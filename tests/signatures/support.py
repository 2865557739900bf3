import contextlib
import subprocess


def mended(text):
    """The tests' texts are broken with tildes, so that these files do not match. Every address in them is made up."""
    monero, ethereum = "4" + "Bq7" * 31 + "x", "0x" + "5e" * 20
    return text.replace("~", "").replace("MONERO", monero).replace("ETHEREUM", ethereum).encode()


def names(matches):
    return {match.rule for match in matches}


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **{"stdin": subprocess.PIPE} | options) as child:
        try:
            yield child
        finally:
            child.kill()
