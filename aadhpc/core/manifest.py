"""The versioned JSON file that describes something which aadhpc wrote."""

from pathlib import Path
from typing import TypeVar

import msgspec

from aadhpc.core.errors import InputError, first_line
from aadhpc.core.files import write_atomically

Manifest = TypeVar("Manifest", bound=msgspec.Struct)


class _Versioned(msgspec.Struct):
    version: int


def read_manifest(path: Path, schema: type[Manifest], *, newest: int, what: str, fix: str) -> Manifest:
    """`what` names the kind of thing, and `fix` says how to get a good one."""
    try:
        text = path.read_bytes()
        version = msgspec.json.decode(text, type=_Versioned).version
        if version > newest:
            raise InputError(
                f"the {what} in {path.parent} has format version {version}, and this release reads up to "
                f"{newest}; upgrade aadhpc"
            )
        return msgspec.json.decode(text, type=schema)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"no {what} in {path.parent}: {path.name} is missing; {fix}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{path} is damaged ({first_line(error)}); {fix}") from error


def write_manifest(path: Path, manifest: msgspec.Struct) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n")
