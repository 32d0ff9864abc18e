"""A query's rows as a bigWig, written as they come."""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from enhdb.errors import UserError
from enhdb.export.rows import BATCH_ROWS, SPAN_COLUMNS, Relation, require_columns
from enhdb.store.store import Store
from enhdb.store.views import quoted

# Each zoom level costs a pass over the rows. The first is 16 rows wide, and each is four times the one before.
COARSEST_ZOOM_BP = 100_000
COMPRESSION_LEVEL = 1  # a quarter faster than the usual level, for files a twelfth larger


class OutOfOrderError(Exception):
    pass


def write_bigwig(relation: Relation, path: Path, store: Store) -> int:
    value = "value" if "value" in relation.columns or "score" not in relation.columns else "score"
    require_columns(relation, "chrom", "start", "end", value)
    chroms = ", ".join(map(quoted, store.genome.names))
    rows = relation.select(f"{SPAN_COLUMNS}, try_cast({value}::DOUBLE AS FLOAT) AS value")
    rows = rows.filter('chrom IS NOT NULL AND start IS NOT NULL AND "end" IS NOT NULL AND isfinite(value)')
    rows = rows.select(f'coalesce(enum_code(try_cast(chrom AS ENUM({chroms})))::INTEGER, -1), start, "end", value')
    try:
        return _write(rows, path, store)
    except OutOfOrderError:
        try:
            return _write(rows.order("#1, #2"), path, store)
        except OutOfOrderError:
            raise UserError("a bigWig cannot hold rows that overlap; select one track") from None


def _write(rows: Relation, path: Path, store: Store) -> int:
    from enhdb.compiled import load_figwig
    from enhdb.parallel import Workers

    stretches, count = _stretches(rows, store), 0
    if not (first := next(stretches, None)):
        raise UserError("a bigWig needs at least one row")
    zooms = 1 + math.ceil(math.log(max(COARSEST_ZOOM_BP / (16 * np.mean(first[2] - first[1])), 1), 4))
    threads = Workers.readers().local_count
    with load_figwig().BigWigWriter(path, store.sizes(), zooms, COMPRESSION_LEVEL, n_jobs=threads) as out:
        for chrom, starts, ends, values in chain([first], stretches):
            out.write(chrom, starts, values, ends, missing=np.nan)
            count += len(starts)
    return count


def _stretches(rows: Relation, store: Store) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """A chromosome, with the starts, ends and values of some of its rows."""
    genome, reached = store.genome, (0, 0)
    for batch in rows.to_arrow_reader(BATCH_ROWS):
        numbers, *columns = (column.to_numpy() for column in batch.columns)
        edges = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
        for first, after in zip([0, *edges], [*edges, len(numbers)], strict=True):
            number, (starts, ends, values) = int(numbers[first]), (column[first:after] for column in columns)
            if number < 0:
                raise UserError("a bigWig can hold only the store's chromosomes")
            if starts.min() < 0 or ends.max() > genome.lengths[number] or (starts >= ends).any():
                raise UserError("a bigWig cannot hold rows that are empty or leave their chromosome")
            if (number, starts[0]) < reached or (starts[1:] < ends[:-1]).any():
                raise OutOfOrderError
            reached = number, ends[-1]
            yield genome.names[number], starts, ends, values
