"""Parquet tables, a batch of rows at a time."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ppo.atomic import atomic
from ppo.io.dates import DAY, Stamps, either_order, stamp_parts
from ppo.io.roles import HEAD_ROWS, Column, assign, titled, unit_in
from ppo.io.rows import along_its_axis
from ppo.io.source import ReadOptions, SignalInfo, Source, check_size, spans
from ppo.io.spool import Spool, cast
from ppo.io.timing import Clock

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class Parquet(Source):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        with pq.ParquetFile(path) as file:
            self._schema, samples = file.schema_arrow, file.metadata.num_rows
            check_size(path, len(self._schema), samples)
            self._compression = file.metadata.row_group(0).column(0).compression.replace("UNCOMPRESSED", "NONE")
            head = next(file.iter_batches(HEAD_ROWS))
        columns = [_column(name, values) for name, values in zip(self._schema.names, head.columns, strict=True)]
        index = (self._schema.pandas_metadata or {}).get("index_columns", [])
        columns = [replace(one, is_index=name in index) for one, name in zip(columns, self._schema.names, strict=True)]
        self.roles = roles = assign(path, columns, options)
        self.dtype = np.result_type(np.float32, *map(self._stored, roles.channels))
        clock = Clock()
        if roles.time is not None:
            clock = Clock(DAY if pa.types.is_time(self._schema[roles.time].type) else None)
            seconds = _Seconds()
            for batch in self._batches([roles.time]):
                clock.add(seconds(batch[0]) if columns[roles.time].kind == "date" else _floats(batch[0]))
        self.info = roles.info(path, "Parquet", samples, roles.timing(clock, options), options)

    def _stored(self, index: int) -> np.dtype:
        kind = self._schema[index].type
        plain = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        return pa.array([], kind).to_numpy().dtype if plain else np.dtype(np.float64)

    def _batches(self, indices: list[int]) -> Iterator[list[pa.Array]]:
        names = [self._schema.names[index] for index in indices]
        # With a buffer, Arrow reads a row group page by page rather than whole.
        with pq.ParquetFile(self._path, buffer_size=1 << 16, pre_buffer=False) as file:
            size = next(spans(file.metadata.num_rows, len(names)))[1]
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                yield [batch[name] for name in names]

    def _chunks(self) -> Iterator[np.ndarray]:
        return (np.stack([_floats(column) for column in batch]) for batch in self._batches(self.roles.channels))

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        notes: list[str] = []
        schema, channels, done = self._schema, self.roles.channels, 0
        dtypes = [new.type_for(repr(schema.names[i]), [c], self._stored(i), notes) for c, i in enumerate(channels)]
        for index, dtype in zip(channels, dtypes, strict=True):
            schema = _retyped(schema, index, dtype)
        with atomic(path) as partial, pq.ParquetWriter(partial, schema, compression=self._compression) as writer:
            for batch in self._batches(list(range(len(schema)))):
                block = new.take(done, done + len(batch[0]))
                done += len(batch[0])
                for index, dtype, values in zip(channels, dtypes, block, strict=True):
                    still_null = batch[index].is_null().to_numpy(zero_copy_only=False) & np.isnan(values)
                    batch[index] = pa.array(cast(values, dtype), mask=still_null)
                writer.write_batch(pa.record_batch(batch, schema=schema))
        return notes


def open_file(path: Path, options: ReadOptions) -> Source:
    return along_its_axis(Parquet(path, options), options)


def _floats(values: pa.Array) -> np.ndarray:
    return pc.cast(values, pa.float64(), safe=False).to_numpy(zero_copy_only=False)


class _Seconds:
    """Turns a column of dates, durations or ISO stamps into seconds from near its start."""

    def __init__(self) -> None:
        self._stamps = Stamps(day_first=True)
        self._origin = None

    def __call__(self, values: pa.Array) -> np.ndarray:
        if not pa.types.is_temporal(values.type):
            return self._stamps.seconds(values.cast(pa.string()))
        if pa.types.is_date(values.type):
            values = values.cast(pa.timestamp("s"))
        ticks = values.view(pa.int64() if values.type.bit_width == 64 else pa.int32())
        self._origin = self._origin if self._origin is not None else pc.min(ticks).as_py()
        return _floats(pc.subtract(ticks, self._origin or 0)) / _PER_SECOND[values.type.unit]


def _column(name: str, values: pa.Array) -> Column:
    kind = values.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return Column("" if name.startswith("__index_level_") else name, unit_in(name), "number", _floats(values))
    first = next(iter(values.drop_null()[:1].to_pylist()), "") if "string" in str(kind) else ""
    spelled = isinstance(first, str) and stamp_parts(first)[0] and not either_order(first)
    if pa.types.is_temporal(kind) or spelled:
        return Column(name, "", "date", _Seconds()(values))
    return Column(name, "", "text", np.zeros(0))


def _retyped(schema: pa.Schema, index: int, dtype: np.dtype) -> pa.Schema:
    field, metadata = schema[index], dict(schema.metadata or {})
    if field.type == pa.from_numpy_dtype(dtype):
        return schema
    if b"pandas" in metadata:  # Else pandas would cast the column back to its old type.
        record = json.loads(metadata[b"pandas"])
        for column in record["columns"]:
            if column.get("field_name") == field.name:
                column.update(pandas_type=dtype.name, numpy_type=dtype.name, metadata=None)
        metadata[b"pandas"] = json.dumps(record).encode()
    return schema.set(index, field.with_type(pa.from_numpy_dtype(dtype))).with_metadata(metadata)


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    fields = [("time (s)", pa.float64())] * bool(info.rate_hz)
    schema = pa.schema(fields + [(name, pa.from_numpy_dtype(new.dtype)) for name in titled(info)])
    with atomic(path) as partial, pq.ParquetWriter(partial, schema) as writer:
        for start, stop in spans(new.samples, new.channels):
            time = [np.arange(start, stop) / info.rate_hz] if info.rate_hz else []
            writer.write_batch(pa.record_batch([*time, *new.take(start, stop)], schema=schema))
    return []
