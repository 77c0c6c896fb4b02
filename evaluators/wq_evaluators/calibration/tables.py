"""Reads a log's file as named columns of numbers, whatever they mean."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wq_common.errors import WqError

_MOST_MIB = 256
_SEPARATORS = ("\t", ";", ",", "|", " ")


class Column(NamedTuple):
    """`values` are as the file has them, and `lines` those that a text file has them on.

    A column of a file with no header has no name.
    """

    name: str
    values: Any
    lines: Sequence[int] = ()

    def numbers(self) -> np.ndarray:
        """Return floats, with NaN for a blank, and seconds for a date or a duration."""
        values = np.asarray(self.values)
        if values.dtype.kind in "Mm":
            return (values - values[0]) / np.timedelta64(1, "s")  # type: ignore[no-any-return]
        if values.dtype.kind in "biuf":
            return values.astype(float)
        numbers = [_number(str(value)) for value in self.values]
        if None in numbers:
            row = numbers.index(None)
            where = f"line {self.lines[row]}" if self.lines else f"row {row + 1}"
            cell = str(self.values[row])[:40]
            raise WqError(f"{where} has {cell!r} for {self.name or 'a value'}, which is no number")
        return np.array(numbers, float)


def read_columns(path: Path) -> list[Column]:
    """Read an `.npz`, a Parquet file or delimited text. An array gives a column for each joint."""
    if not path.is_file():
        raise WqError("there is no such file")
    _require_size(path.stat().st_size)
    data = path.read_bytes()
    try:
        if data.startswith(b"PK"):
            return _split(_npz_arrays(data))
        if data.startswith(b"PAR1"):
            return _split(_parquet_arrays(data))
        return _text_columns(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise WqError("it is not an .npz, a Parquet file or a CSV in UTF-8") from None
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error, csv.Error) as error:
        raise WqError(f"it cannot be read: {' '.join(str(error).split())}") from None


def _require_size(size: int) -> None:
    if size > _MOST_MIB * 2**20:
        raise WqError(f"it holds more than {_MOST_MIB} MiB; a minute of motion is enough")


def _npz_arrays(data: bytes) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _require_size(sum(each.file_size for each in archive.infolist()))
        if not all(name.endswith(".npy") for name in archive.namelist()):
            raise WqError("it is an archive, but no .npz; save its arrays with numpy.savez")
    arrays = {}
    with np.load(io.BytesIO(data), allow_pickle=False) as file:
        for name in file:
            try:
                arrays[name] = file[name]
            except (ValueError, MemoryError):
                raise WqError(
                    f"its {name} is damaged, or holds pickled objects, which are never loaded; "
                    "save arrays of numbers or of str"
                ) from None
    return arrays


def _parquet_arrays(data: bytes) -> dict[str, np.ndarray]:
    file = pq.ParquetFile(pa.BufferReader(data))
    _require_size(8 * file.metadata.num_rows * file.metadata.num_columns)
    table, arrays = file.read(), {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        values = column.to_numpy()
        arrays[name] = np.stack(values) if hasattr(column.type, "value_field") else values
    return arrays


def _split(arrays: dict[str, np.ndarray]) -> list[Column]:
    """Name an array's columns by `joint_names` where there are some, and otherwise by number."""
    names = np.atleast_2d(arrays.pop("joint_names", np.array([])))[0].astype(str).tolist()
    columns = []
    for name, array in arrays.items():
        if array.ndim == 1 or array.shape[1:] == (1,):
            columns.append(Column(name, array.ravel()))
        elif array.ndim == 2:
            if array.shape[1] > max(len(array), 1000):
                raise WqError(f"its {name} is {array.shape}; give a row for each time")
            labels = names if len(names) == array.shape[1] else range(array.shape[1])
            columns += [Column(f"{name}[{k}]", v) for k, v in zip(labels, array.T, strict=True)]
    return columns


def _text_columns(text: str) -> list[Column]:
    """The header is the fullest line above the numbers. Titles and comments are passed over."""
    lines = [line.strip("# ") for line in text.splitlines()]
    middle = "\n".join(lines[len(lines) // 2 :][:100])
    separator = max(_SEPARATORS, key=lambda each: middle.count(each) > middle.count("\n"))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    numbered = ((reader.line_num, row) for row in reader)
    rows = {line: row for line, row in numbered if any(map(str.strip, row))}
    first = next((line for line, row in rows.items() if _is_data(row)), None)
    if first is None:
        raise WqError("it has no rows of numbers")
    above = [row for line, row in rows.items() if line < first]
    header = max(above, key=lambda row: sum(bool(cell.strip()) for cell in row), default=[])
    comments = {n for n, line in enumerate(text.splitlines(), 1) if line.startswith("#")}
    rows = {n: r for n, r in rows.items() if n >= first and n not in comments and r not in above}
    widths = Counter(map(len, rows.values()))
    width = max(widths, key=widths.__getitem__, default=0)
    # A logger that is stopped leaves its last line unfinished.
    if rows and len(rows[max(rows)]) < width:
        rows.popitem()
    for line, row in rows.items():
        if len(row) != width:
            raise WqError(f"line {line} has {len(row)} values, where most have {width}")
    if len(header) > width:
        raise WqError(f"its header has {len(header)} names, and its rows have {width} values")
    names = [name.strip() for name in header] + [""] * (width - len(header))
    cells = zip(*rows.values(), strict=True)
    return [Column(name, values, [*rows]) for name, values in zip(names, cells, strict=True)]


def _is_data(row: list[str]) -> bool:
    filled = [cell for cell in row if cell.strip()]
    return len(filled) > 1 and 2 * sum(_number(cell) is not None for cell in filled) > len(filled)


def _number(cell: str) -> float | None:
    """A comma that is left in a cell is a decimal one, since nothing in a log has thousands."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan if re.fullmatch(r"\s*(|#?n/?a|null|none)\s*", cell, re.IGNORECASE) else None
