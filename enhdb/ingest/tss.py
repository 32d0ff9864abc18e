"""The site that each row of a TSS list stands for."""

from pathlib import Path

import polars as pl

from enhdb.errors import UserError, require_range
from enhdb.formats.genes import first_bases
from enhdb.formats.rows import refuse_rows

# In a window this narrow, the middle is near enough to the site wherever that lies.
NARROW_WINDOW_BP = 200


def sites(rows: pl.DataFrame, upstream: int | None, file: Path) -> pl.DataFrame:
    """A stated summit; else a place in a window, if the rows have one width; else a gene's or cluster's 5' end."""
    is_wide = pl.col("end") - pl.col("start") > 1
    if rows.filter(is_wide).is_empty():
        return rows
    found = _sites(rows.filter(is_wide), upstream, file)
    return pl.concat([rows.filter(~is_wide), found.cast(rows.schema)])


def _sites(rows: pl.DataFrame, upstream: int | None, file: Path) -> pl.DataFrame:
    width = rows["end"] - rows["start"]
    usual = int(width.to_numpy().max())
    at_an_edge = (pl.col("start") == 0) | (pl.col("end") == pl.col("end").max().over("chrom"))
    cut_short = rows.select(at_an_edge).to_series()
    if upstream is not None:
        require_range(upstream, "--upstream", 0, usual - 1)
        message = f"--upstream is for windows of one width, and this has {{}} bp where others have {usual}"
        refuse_rows(file, rows["line"], (width < usual) & ~cut_short, message, width)
        return _in_windows(rows, usual, upstream, file)
    if (rows["summit"] != (rows["start"] + rows["end"]) // 2).any():
        return rows.with_columns(start="summit", end=pl.col("summit") + 1)
    if (width == usual).sum() > 1 and ((width == usual) | cut_short).all():
        if usual > NARROW_WINDOW_BP:
            raise UserError(
                f"{file} holds windows of {usual:,} bp, and the TSS may be anywhere in them. "
                f"Say how far they reach upstream of it with --upstream: {usual // 2} if they are centred"
            )
        return _in_windows(rows, usual, usual // 2, file)
    message = "a row of {} bp needs a strand, + or -, to say which end is the TSS"
    refuse_rows(file, rows["line"], rows["strand"].is_null(), message, width)
    return first_bases(rows)


def _in_windows(rows: pl.DataFrame, width: int, upstream: int, file: Path) -> pl.DataFrame:
    if upstream != width // 2:
        refuse_rows(file, rows["line"], rows["strand"].is_null(), "a window that is not centred needs a strand, + or -")
    uncut_start = pl.when(pl.col("start") == 0).then(pl.col("end") - width).otherwise("start")
    offset = pl.when(pl.col("strand") == "-").then(width - 1 - upstream).otherwise(upstream)
    site = (uncut_start + offset).clip("start", pl.col("end") - 1)
    return rows.with_columns(start=site, end=site + 1)
