"""Arrow imports pandas, where that is installed, only to see whether a value is one of its. That can take a second."""

import sys

import pyarrow as pa


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_arrow_from_pandas() -> None:
    """Arrow looks for it once, and again only if something such as `to_pandas` needs it."""
    sys.meta_path.insert(0, refusal := _NoPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(refusal)
