"""One metric's Parquet file, written a row group at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from aadhpc.core.archive import column_of_tag
from aadhpc.telemetry.source import Points

ROWS_A_GROUP = 500_000

_PARTS_A_GROUP = 20_000
_LABEL = pa.dictionary(pa.int32(), pa.string())
_EXACT_AS_DOUBLE = 2**53


class PointsWriter:
    """A long table with a column for each tag. No file is made for a metric without points.

    `value_long` and `value_text` appear only if some value is an integer too large for a double, or text.
    """

    def __init__(self, path: Path, metric: str) -> None:
        self.path, self.metric = path, metric
        self.rows = 0
        self._waiting: list[Points] = []
        self._waiting_rows = 0
        self._writer: Any = None

    def add(self, points: Points) -> None:
        self._waiting.append(points)
        self._waiting_rows += len(points.times)
        if self._waiting_rows >= ROWS_A_GROUP or len(self._waiting) >= _PARTS_A_GROUP:
            self._flush()

    def close(self) -> None:
        self._flush()
        if self._writer:
            self._writer.close()

    def _flush(self) -> None:
        if not self._waiting_rows:
            return
        # A stream's points compress better together.
        rows = self._as_table(sorted(self._waiting, key=lambda part: (part.node, sorted(part.tags.items()))))
        self._waiting, self._waiting_rows = [], 0
        if self._writer is None:
            self._writer = _open(self.path, rows.schema)
        elif not set(rows.schema.names) <= set(self._writer.schema.names):
            self._widen(pa.unify_schemas([self._writer.schema, rows.schema]))
        self._writer.write_table(_with_schema(rows, self._writer.schema), row_group_size=2 * ROWS_A_GROUP)
        self.rows += len(rows)

    def _widen(self, schema: Any) -> None:
        """A Parquet file's columns are fixed, so a tag that first appears late means copying what is there."""
        self._writer.close()
        narrow = self.path.rename(self.path.with_suffix(".narrow"))
        self._writer = _open(self.path, schema)
        with pyarrow.parquet.ParquetFile(narrow) as file:
            for group in range(file.num_row_groups):
                self._writer.write_table(_with_schema(file.read_row_group(group), schema))
        narrow.unlink()

    def _as_table(self, parts: list[Points]) -> Any:
        counts = [len(part.times) for part in parts]
        columns = {
            "timestamp": pa.array(np.concatenate([part.times for part in parts]), pa.timestamp("us", "UTC")),
            "node": _labels([part.node for part in parts], counts),
            "name": _labels([self.metric], [sum(counts)]),
            **_value_columns(parts),
        }
        for tag in sorted({tag for part in parts for tag in part.tags}):
            columns[column_of_tag(tag)] = _labels([part.tags.get(tag, "") for part in parts], counts)
        return pa.table(columns)


def _open(path: Path, schema: Any) -> Any:
    return pyarrow.parquet.ParquetWriter(
        path,
        schema,
        compression="zstd",
        use_dictionary=[name for name in schema.names if name != "timestamp"],
        column_encoding={"timestamp": "DELTA_BINARY_PACKED"},
        write_statistics=["timestamp", "node"],
    )


def _with_schema(rows: Any, schema: Any) -> Any:
    def column(field: Any) -> Any:
        if field.name in rows.schema.names:
            return rows[field.name]
        return _labels([""], [len(rows)]) if field.type == _LABEL else pa.nulls(len(rows), field.type)

    return pa.table([column(field) for field in schema], schema)


def _labels(labels: list[str], counts: list[int]) -> Any:
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    indices = np.repeat(np.array([codes[label] for label in labels], np.int32), counts)
    return pa.DictionaryArray.from_arrays(indices, pa.array(list(codes), pa.string()))


def _value_columns(parts: list[Points]) -> dict[str, Any]:
    doubles, longs, texts = [], [], []
    for part in parts:
        values, count = part.values, len(part.times)
        is_text = isinstance(values, list)
        is_long = not isinstance(values, list) and values.dtype.kind == "i" and _too_large(values)
        doubles.append(pa.nulls(count, pa.float64()) if is_text else pa.array(np.asarray(values, float)))
        longs.append(pa.array(values) if is_long else pa.nulls(count, pa.int64()))
        texts.append(pa.array(values, pa.string()) if is_text else pa.nulls(count, pa.string()))
    columns = {"value": doubles, "value_long": longs, "value_text": texts}
    return {
        name: pa.concat_arrays(arrays)
        for name, arrays in columns.items()
        if name == "value" or any(array.null_count < len(array) for array in arrays)
    }


def _too_large(longs: Any) -> bool:
    return bool(((longs > _EXACT_AS_DOUBLE) | (longs < -_EXACT_AS_DOUBLE)).any())
