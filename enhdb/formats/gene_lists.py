"""Gene sets (GMT) and expression tables. Gene names come back in upper case."""

from pathlib import Path

import polars as pl

from enhdb.errors import UserError, at_line, listing
from enhdb.formats.table import Table, column_key, column_keys, is_number
from enhdb.formats.text import lines

GENE_NAMES = ("symbol", "genesymbol", "genename", "hgncsymbol", "externalgenename", "gene", "name", "geneid", "id")
CHANGE_NAMES = column_keys("log2FoldChange, logFC, log2FC, LFC, avg_log2FC, logFoldChange, log2Ratio, foldChange, FC")


def read_gene_sets(path: Path) -> pl.DataFrame:
    """term and gene."""
    terms, members = [], []
    for number, line in lines(path):
        if not line.startswith("#"):
            fields = [field.strip(' "') for field in line.split("\t")]
            if len(fields) < 2:
                raise at_line(path, number, "a GMT row is a term, a description and its genes, separated by tabs")
            terms.append(fields[0])
            members.append([gene.upper() for gene in fields[2:] if gene])
    sets = pl.DataFrame({"term": terms, "gene": members}, {"term": str, "gene": pl.List(str)})
    return sets.explode("gene").drop_nulls().unique()


def read_expression(path: Path, column: str | None = None) -> pl.DataFrame:
    """gene and change. A gene that is listed twice gets its mean."""
    table = Table(path, row_names=True)
    gene = table.column(*GENE_NAMES) or 0
    numeric = [index for index in range(table.width) if index != gene and table.every(index, is_number)]
    change = table.column(column_key(column)) if column else table.column(*CHANGE_NAMES)
    if change is None and not column and numeric == [1] and table.width == 2 and not table.header:
        change = numeric[0]
    if change is None:
        raise UserError(
            f"{path}: cannot tell which column is the change in expression; name it with --column. "
            f"The header has {listing(table.header, 20)}"
        )
    batches = (
        rows.batch(gene=rows.text(gene).str.to_uppercase(), change=rows.number(change, "change"))
        for rows in table.batches(exact_width=True)
    )
    return pl.concat(batches).drop_nulls().group_by("gene").agg(pl.col("change").mean()).sort("gene")
