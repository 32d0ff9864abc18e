"""The model's features of each element-gene pair. The steps link_peaks, link_sites and link_pairs measure them."""

from dataclasses import dataclass

import polars as pl

from enhdb.analysis.gene_names import store_genes
from enhdb.links.inputs import Evidence
from enhdb.regions.algebra import SPAN, around_summits, on_chroms
from enhdb.regions.scope import Scope

PSEUDOCOUNT = 0.03
PROMOTER_ELEMENT_BP = 250
SHORTEST_DISTANCE_BP = 5000
# Per million. Between the two, and for a gene that the table lacks, its promoter decides whether it is active.
EXPRESSED_LEVEL, SILENT_LEVEL = 1, 0.1
# Pseudogenes and small RNAs often lie inside enhancers, and would pass for their targets.
NOT_A_TARGET = r"(?i)pseudo|^(TEC|ribozyme|(mi|sn|sno|sca|r|t|s|misc_?|vault_?|Y_|Mt_[rt])RNA)$"
NO_LOOPS = pl.DataFrame(schema={"chrom": pl.String} | dict.fromkeys(("start", "end", "other_start", "other_end"), int))

ACTIVITY_INPUTS = ("open", "acetylation", "acetylation track")
WINDOWED_MARKS = ("H3K27ac", "H3K4me1", "H3K4me3", "H3K36me3")
# Each feature's value, and the inputs that it needs one of.
FEATURES: dict[str, tuple[pl.Expr, tuple[str, ...]]] = {
    "distance": (pl.col("offset").abs().clip(SHORTEST_DISTANCE_BP).log(), ()),
    "genes_between": (pl.col("genes_between").log1p(), ()),
    "competition": (pl.col("competition").log(), ()),
    "open": ((pl.col("open") + PSEUDOCOUNT).log(), ("open", "calls")),
    "open_10kb": ((pl.col("open_10kb") + PSEUDOCOUNT).log(), ("open",)),
    "acetylation": ((pl.col("acetylation") + PSEUDOCOUNT).log(), ("acetylation", "acetylation track")),
    "promoter_activity": (pl.col("promoter_activity").log(), ACTIVITY_INPUTS),
    **{
        name: (pl.col(name), (mark,))
        for mark in WINDOWED_MARKS
        for name in (f"{mark}_1kb", f"{mark}_10kb", f"{mark}_promoter")
    },
    "ctcf_between": ((pl.col("ctcf_between") / 1000).log1p(), ("CTCF",)),
    "housekeeping": (pl.col("housekeeping").cast(pl.Float64), ("housekeeping",)),
    "looped": (pl.col("looped").cast(pl.Float64), ("loops",)),
}


def feature_names(inputs: set[str]) -> list[str]:
    return [name for name, (_, needs) in FEATURES.items() if not needs or inputs & set(needs)]


def target_genes(scope: Scope) -> pl.DataFrame:
    return store_genes(scope).filter(~pl.col("biotype").str.contains(NOT_A_TARGET).fill_null(False) | pl.col("coding"))


@dataclass
class Sites:
    """The calls, the promoters and the sample's other peaks, each with its activity and marks."""

    scope: Scope
    all: pl.DataFrame
    elements: pl.DataFrame
    genes: pl.DataFrame
    ctcf: pl.DataFrame

    @classmethod
    def measure(cls, scope: Scope, evidence: Evidence, calls: pl.DataFrame, genes: pl.DataFrame) -> "Sites":
        """`genes` have `housekeeping` and an expression `level`, which may be NULL."""
        peaks = scope.session.step("link_peaks", peaks_table=pl.concat(evidence.peaks))
        calls = calls.select(pl.col("chrom").cast(pl.String), "start", "end", "summit")
        promoters = around_summits(genes.select("chrom", summit="tss"), PROMOTER_ELEMENT_BP)
        others = peaks.filter(input="open" if evidence.inputs & {"open", "calls"} else "acetylation").select(SPAN)
        others = others.filter(~scope.regions.touching(others, pl.concat([calls.select(SPAN), promoters.select(SPAN)])))
        others = scope.regions.merged(others).with_columns(summit=(pl.col("start") + pl.col("end")) // 2)
        kinds = {"element": calls, "promoter": promoters, "other": others}
        listed = pl.concat(frame.select("chrom", "summit", kind=pl.lit(kind)) for kind, frame in kinds.items())
        sites = scope.session.step(
            "link_sites",
            sites_table=listed.with_row_index("site"),
            peaks_table=peaks.filter(pl.col("input") != "CTCF"),
            promoters_measured="calls" not in evidence.inputs,
        ).sort("site")
        elements = sites.filter(kind="element").hstack(calls.select("start", "end"))
        genes = genes.hstack(sites.filter(kind="promoter").drop("chrom"))
        genes = genes.with_columns(active=is_active(evidence.inputs))
        return cls(scope, sites, elements, genes, peaks.filter(input="CTCF"))

    def pairs(self, chroms: set[str], loops: pl.DataFrame) -> pl.DataFrame:
        """Some chromosomes' pairs, with the columns that FEATURES are made of."""
        elements, genes = on_chroms(self.elements, chroms), on_chroms(self.genes, chroms)
        pairs = self.scope.session.step(
            "link_pairs",
            elements_table=elements.select("site", "chrom", "summit"),
            genes_table=genes.select("site", "chrom", "tss", "activity", "coding"),
            ctcf_table=on_chroms(self.ctcf, chroms),
            loops_table=on_chroms(loops, chroms),
        )
        of_element = elements.select("chrom", "activity", "open", "acetylation", r"^.*_(1|10)kb$", element_site="site")
        of_gene = genes.select(
            "housekeeping",
            "active",
            *(pl.col(f"{mark}_2kb").alias(f"{mark}_promoter") for mark in WINDOWED_MARKS),
            promoter_activity="activity",
            gene_site="site",
        )
        return pairs.join(of_element, on="element_site").join(of_gene, on="gene_site")


def is_active(inputs: set[str]) -> pl.Expr:
    """Whether a gene is on: by its expression where that is clear, and else by the best sign at its promoter."""
    signs = {
        "acetylation": "acetylation",
        "acetylation track": "acetylation",
        "H3K4me3": "H3K4me3_2kb",
        "open": "open_2kb",
    }
    by_promoter = next((pl.col(column) > 0 for input, column in signs.items() if input in inputs), pl.lit(True))
    level = pl.col("level")
    return pl.when(level >= EXPRESSED_LEVEL).then(True).when(level < SILENT_LEVEL).then(False).otherwise(by_promoter)
