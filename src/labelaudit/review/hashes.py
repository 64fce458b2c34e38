"""The hashes in keys of version 2. Stored sheets hold them, so nothing here may change.

Cells are hashed by what they mean, so that a file and any frame read from it agree. A cell is a
gap, a number, a moment or text. Values of other types are spelt as text first, by rules of our
own: how a library prints them changes between its releases.
"""

import datetime as dt
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from labelaudit.core.rows import Array
from labelaudit.core.series import factorized

SPACES = " \t\r\n"
# What CSV readers take for a gap, in lower case.
GAPS = (
    *("", "na", "n/a", "#n/a", "#n/a n/a", "#na", "<na>", "null", "none", "nan", "-nan", "nat"),
    *("1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"),
)
NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
MOMENT = (
    r"^(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)"
    r"(?:[t ](?P<hour>\d\d):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<micro>\d{1,6})\d*)?)?"
    r"(?: ?(?:z|utc|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?))?)?$"
)
# The names that pandas and labelaudit give to a column without one.
UNNAMED = re.compile(r"Unnamed: (\d+)", re.ASCII)
# Parsers and spreadsheets disagree on a fraction's last digits, so it is rounded as a float32 is.
KEPT_BITS = 24
EXACT_INTEGERS = 2.0**53
LISTS = (np.ndarray, list, tuple)
MOMENT_SALT = np.uint64(1 << 62)


def hash_cells(chunk: pd.DataFrame) -> Array:
    """Each row's hash, whatever the order of columns. An empty cell counts as an absent one."""
    total = np.zeros(len(chunk), np.uint64)
    for name, cells in chunk.items():
        unnamed = UNNAMED.fullmatch(name)
        salt = hash_text(f"column {int(unnamed[1]) + 1}" if unnamed else name)
        found = hash_column(cells)
        total += mix_bits(found ^ np.uint64(salt)) * (found != 0)
    return total


def hash_labels(labels: pd.Series) -> tuple[Array, Array]:
    """Each label's hash by value, and one that also tells 01 from 1, and NA from None."""
    codes, texts = _distinct(labels)
    values = _hash_texts(texts).astype(np.uint32)
    plain = pc.replace_substring_regex(pc.ascii_lower(pc.ascii_trim(texts, SPACES)), r"\.0+$", "")
    return values[codes], (values ^ _checksums(plain).astype(np.uint32))[codes]


def hash_column(cells: pd.Series) -> Array:
    """64 bits for each cell, and 0 for a gap."""
    if cells.dtype.kind in "iuf":
        numbers = cells.to_numpy(dtype=float, na_value=np.nan)
        if cells.dtype.kind == "f" or not (np.abs(numbers) >= EXACT_INTEGERS).any():
            return _hash_numbers(numbers)
    if cells.dtype.kind == "M" and not isinstance(cells.dtype, pd.ArrowDtype):
        times = pd.DatetimeIndex(cells).as_unit("us")
        return _hash_moments(times.asi8) * ~times.isna()
    codes, texts = _distinct(cells)
    return _hash_texts(texts)[codes]


def hash_text(text: str) -> int:
    return crc32(text.encode("utf-8", "surrogatepass"))


def mix_bits(bits: Array) -> Array:
    """The finaliser of SplitMix64: one to one, and every bit depends on all others."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def _distinct(cells: pd.Series) -> tuple[Array, pa.Array]:
    """Codes, and the distinct cells as text. Arrow finds them, as pandas may stop at a NUL."""
    kind = pd.api.types.infer_dtype(cells)
    if cells.dtype.kind in "iu":
        texts = pa.array(cells).cast(pa.large_string())
    elif cells.dtype.kind in "bfmM" or kind in ("categorical", "boolean", "date", "decimal"):
        codes, values = factorized(cells, keep_gaps=True)
        return codes, _spelt(values.tolist())
    else:
        texts = None
    if kind == "string":
        with suppress(UnicodeEncodeError, pa.ArrowException):  # half an emoji; an odd kind of gap
            texts = pa.array(cells, pa.large_string())
    texts = _spelt(cells.tolist()) if texts is None else texts
    whole = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    encoded = whole.fill_null("").dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary


def _spelt(cells: list[Any]) -> pa.Array:
    with np.errstate(over="ignore"):  # in a list, a number past float32 counts as infinite
        embeddings = all(map(_is_vector, cells)) and len(set(map(len, cells))) == 1
        texts = _spell_vectors(cells) if embeddings else map(_spell, cells)
        return pa.array([text.encode(errors="replace") for text in texts], pa.large_string())


def _hash_texts(texts: pa.Array) -> Array:
    texts = pc.ascii_trim(texts, SPACES)
    lower = pc.ascii_lower(texts)
    texts = pc.if_else(_among(lower, ("true", "false")), lower, texts)
    is_number, is_moment = _matching(lower, NUMBER), _matching(lower, MOMENT)
    is_text = ~(is_number | is_moment | _among(lower, GAPS))
    found = np.zeros(len(texts), np.uint64)
    found[is_text] = mix_bits(_checksums(texts.filter(pa.array(is_text))))
    if is_number.any():
        found[is_number] = _hash_numerals(lower.filter(pa.array(is_number)))
    if is_moment.any():
        found[is_moment] = _hash_moments(_microseconds(lower.filter(pa.array(is_moment))))
    return found


def _hash_numerals(texts: pa.Array) -> Array:
    unsigned = pc.ascii_ltrim(texts, "+")
    numbers = unsigned.cast(pa.float64()).to_numpy()
    found = _hash_numbers(numbers)
    # Long identifiers have more digits than a float.
    long = (np.abs(numbers) >= EXACT_INTEGERS) & _matching(unsigned, r"^-?\d+$")
    found[long] = mix_bits(_checksums(pc.ascii_ltrim(unsigned.filter(pa.array(long)), "0")))
    return found


def _hash_numbers(numbers: Array) -> Array:
    shift = np.uint64(53 - KEPT_BITS)
    bits = (numbers + 0.0).view(np.uint64)  # the sum turns -0.0 into 0.0
    rounded = (bits + np.uint64(1 << (52 - KEPT_BITS))) >> shift << shift
    # Counts, ids and seconds keep every digit before the point.
    size, whole = np.abs(numbers), np.rint(numbers)
    kept = np.where(
        (size >= 2**KEPT_BITS) & (size < EXACT_INTEGERS), whole.view(np.uint64), rounded
    )
    return mix_bits(kept + np.uint64(1)) * ~np.isnan(numbers)


def _hash_moments(microseconds: Array) -> Array:
    return mix_bits(microseconds.view(np.uint64) ^ MOMENT_SALT)


def _microseconds(texts: pa.Array) -> Array:
    """ISO 8601 dates and times since 1970. Libraries differ on the years and forms they take."""
    parts = pc.extract_regex(texts, MOMENT)

    def part(name: str, digits: int = 1) -> Array:
        return pc.ascii_rpad(parts.field(name), digits, "0").cast(pa.int64()).to_numpy()

    months = (12 * (part("year") - 1970) + part("month") - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(np.int64) + part("day") - 1
    zone = 60 * part("zone_hour") + part("zone_minute")
    zone = np.where(_among(parts.field("sign"), ("-",)), -zone, zone)
    minutes = 60 * (24 * days + part("hour")) + part("minute") - zone
    return 10**6 * (60 * minutes + part("second")) + part("micro", 6)


def _spell(cell: Any) -> str:
    """Any value as text."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, LISTS):
        return _spell_list(cell)
    if isinstance(cell, Mapping):
        # Arrow gives every record all the fields, with gaps where JSON has none.
        fields = {str(name): text for name, value in cell.items() if (text := _spell_item(value))}
        return json.dumps(fields, sort_keys=True) if fields else ""
    if isinstance(cell, set | frozenset):
        return json.dumps(sorted(map(_spell_item, cell)))
    if isinstance(cell, bytes | bytearray):
        return f"{len(cell)} bytes {crc32(cell)}"
    if pd.isna(cell) is True or cell is pd.NaT:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, dt.timedelta | np.timedelta64):
        return f"{np.timedelta64(cell).astype('m8[us]').astype(np.int64)} microseconds"
    if isinstance(cell, dt.date | np.datetime64):
        return _spell_moment(cell)
    if isinstance(cell, Integral):
        return str(int(cell))
    if isinstance(cell, Real):
        return repr(float(cell))
    return cell.isoformat() if isinstance(cell, dt.time) else str(cell)


def _spell_moment(moment: Any) -> str:
    """ISO 8601, in UTC if the moment has a time zone."""
    offset = moment.utcoffset() if isinstance(moment, dt.datetime) else None
    local = moment if offset is None else moment.replace(tzinfo=None)
    return str(np.datetime64(local, "us") - np.timedelta64(offset or 0, "us"))


def _spell_list(items: Any) -> str:
    items = items.reshape(-1) if getattr(items, "ndim", 1) == 0 else items
    if _is_vector(items) or all(map(_is_number_type, set(map(type, items)))):
        return _spell_vectors([items])[0]
    return json.dumps([_spell_item(item) for item in items])


def _spell_vectors(vectors: list[Any]) -> list[str]:
    """Lists of numbers, all of one length. They may be embeddings, so they are taken together."""
    numbers = np.array(vectors, dtype="<f4")
    numbers += 0  # there are two zeros, and many kinds of NaN
    numbers[np.isnan(numbers)] = np.nan
    return [f"{len(row)} numbers {crc32(row.data)}" for row in numbers]


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.ndim == 1 and cell.dtype.kind in "biuf"


def _is_number_type(kind: type) -> bool:
    return issubclass(kind, Real | Decimal | np.bool_ | None) and kind is not np.timedelta64


def _spell_item(item: Any) -> str:
    """A value inside a list or a record, where a gap beside it may have made an integer a float."""
    if item is None or not _is_number_type(type(item)) or isinstance(item, bool | np.bool_):
        return _spell(item)
    if not math.isfinite(item):
        return _spell(float(item))
    if abs(item) >= 2**KEPT_BITS:
        return str(round(float(item)))
    fraction, exponent = math.frexp(item)
    return repr(math.ldexp(round(fraction * 2**KEPT_BITS), exponent - KEPT_BITS))


def _checksums(texts: pa.Array) -> Array:
    encoded = texts.cast(pa.large_binary()).to_numpy(zero_copy_only=False)
    return np.fromiter(map(crc32, encoded), np.uint64, len(texts))


def _matching(texts: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _among(texts: pa.Array, words: tuple[str, ...]) -> Array:
    return pc.is_in(texts, pa.array(words, texts.type)).to_numpy(zero_copy_only=False)
