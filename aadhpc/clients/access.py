"""Addresses and credentials of the stores. A password never reaches a message."""

import logging
import os
import ssl
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from aadhpc.core.config import Access
from aadhpc.core.errors import InputError

log = logging.getLogger(__name__)


def split_address(location: str) -> SplitResult:
    try:
        return urlsplit(location)
    except ValueError:
        raise InputError(f"the address is not valid; write it as {location.partition('://')[0]}://host:port") from None


def without_credentials(url: SplitResult) -> str:
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"


def host_and_port(url: SplitResult, default_port: int) -> tuple[str, int]:
    try:
        if url.hostname:
            return url.hostname, url.port or default_port
    except ValueError:
        pass
    raise InputError(f"the address is not valid; write it as {url.scheme}://host:{default_port}")


def tls_context(config: Access) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise InputError(f"cannot use ca_file {config.ca_file}: {error.strerror}") from error


def login(url: SplitResult, config: Access) -> tuple[str, str] | None:
    """The user and the password, if a user is named."""
    if not (user := unquote(url.username or "") or config.user):
        return None
    if url.password:
        log.warning("a password in the address shows in `ps`; use AADHPC_SOURCE_PASSWORD or a file")
        return user, unquote(url.password)
    if (password := secret(config.password_file, "AADHPC_SOURCE_PASSWORD")) is None:
        raise InputError(f"no password for {user}; set password_file or AADHPC_SOURCE_PASSWORD")
    return user, password


def secret(path: str | None, variable: str) -> str | None:
    if path is None:
        return os.environ.get(variable)
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace").strip("\r\n")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
