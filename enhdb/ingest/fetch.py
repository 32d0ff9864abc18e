"""The standard reference for an assembly. This is the only code that uses the network."""

import sys
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import polars as pl
import pooch

from enhdb.errors import UserError, choose
from enhdb.formats.genomes import read_sizes
from enhdb.ingest import reference
from enhdb.ingest.annotation import annotation
from enhdb.ingest.init import init
from enhdb.ingest.placing import require_same_sizes
from enhdb.progress import note
from enhdb.store.assemblies import ucsc_name
from enhdb.store.store import SETTINGS_FILE, Store

UCSC = "https://hgdownload.soe.ucsc.edu"
FANTOM = "https://fantom.gsc.riken.jp/5/datafiles"
FANTOM_HG19 = FANTOM + "/phase2.0/extra/Enhancers/human_permissive_enhancers_phase_1_and_2.bed.gz"
FANTOM_REPROCESSED = FANTOM + "/reprocessed/{assembly}_latest/extra/enhancer/F5.{assembly}.enhancers.bed.gz"
BLACKLISTS = "https://github.com/Boyle-Lab/Blacklist/raw/master/lists"
VISTA_TABLE = "https://gitlab.com/egsb-mfgl/vista-data/-/raw/main/locus.tsv.gz"
CONSERVED_TABLES = {"hg19": "100way", "hg38": "100way", "mm10": "60way", "mm39": "35way"}
TIMEOUT_S = 60


def addresses(assembly: str) -> dict[str, str | None]:
    """Where each part is published; None where it is not, for this assembly."""
    golden = f"{UCSC}/goldenPath/{assembly}"
    fantom = FANTOM_HG19 if assembly == "hg19" else FANTOM_REPROCESSED.format(assembly=assembly)
    vista_track = f"{UCSC}/gbdb/{assembly}/vistaEnhancers/vistaEnhancers.bb"
    return {
        "sizes": f"{golden}/bigZips/{assembly}.chrom.sizes",
        "aliases": f"{golden}/bigZips/{assembly}.chromAlias.txt",
        "sequence": f"{golden}/bigZips/{assembly}.2bit",
        "gene": f"{golden}/database/refGene.txt.gz",
        "cpg_island": f"{golden}/database/cpgIslandExt.txt.gz",
        "blacklist": None if assembly == "mm39" else f"{BLACKLISTS}/{assembly}-blacklist.v2.bed.gz",
        "conserved": f"{golden}/database/phastConsElements{CONSERVED_TABLES[assembly]}.txt.gz",
        "fantom": None if assembly == "mm39" else fantom,
        "vista": VISTA_TABLE if assembly in ("hg38", "mm10") else vista_track,
    }


def fetch(
    store: Path,
    *,
    assembly: str | None = None,
    sequence: bool = False,
    mirror: str | None = None,
    cache: Path | None = None,
    replace: bool = False,
) -> pl.DataFrame:
    """Download and load genes, CpG islands, the blacklist, conserved elements, FANTOM5 and VISTA.

    A dataset that the store already has is kept. With --assembly, a store that does not exist is made.

    Args:
        assembly: hg19, hg38, mm10 or mm39; the store's if left out
        sequence: also the genome's sequence, about 800 MB
        mirror: a URL that takes the place of every server; the paths stay the same
        cache: where downloads are kept; the user's cache folder if left out
        replace: overwrite datasets of the same names
    """
    exists = (store / SETTINGS_FILE).exists()
    assembly = assembly or (Store(store).assembly if exists else None)
    if not assembly:
        raise UserError("the assembly is not known; give --assembly hg19, hg38, mm10 or mm39")
    assembly = choose(ucsc_name(assembly), CONSERVED_TABLES, "for fetch, the assembly")
    download = partial(_download, mirror=mirror, cache=cache or Path(pooch.os_cache("enhdb")))
    wanted = {part: url for part, url in addresses(assembly).items() if sequence or part != "sequence"}
    sizes = download(wanted.pop("sizes") or "")
    if not exists:
        init(store, sizes, assembly=assembly)
    require_same_sizes(sizes, read_sizes(sizes), Store(store).genome, "the store", "Check --assembly")
    results, failures = [], []
    for part, url in wanted.items():
        dataset = part if part in ("aliases", "sequence") else f"annotation/{part}"
        if url is None or (Store(store).find(dataset) and not replace):
            status = "kept" if url else f"not published for {assembly}"
            results.append({"dataset": dataset, "status": status, "rows": None})
            continue
        try:
            results.append(_load(Store(store), part, download(url), replace))
        except UserError as error:
            failures.append(f"{dataset}: {error}")
    if failures:
        heading = "some parts failed; the rest are loaded, and running it again retries these"
        raise UserError("\n".join([heading, *failures]))
    return pl.DataFrame([{column: result[column] for column in ("dataset", "status", "rows")} for result in results])


def _download(url: str, mirror: str | None, cache: Path) -> Path:
    url = mirror.rstrip("/") + urlsplit(url).path if mirror else url
    note(f"fetching {url}")
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_S, chunk_size=1 << 16)
    try:
        return Path(pooch.retrieve(url, known_hash=None, path=cache, downloader=downloader))
    except (OSError, ValueError) as error:
        raise UserError(f"could not download {url} ({error}); check the network, or give --mirror") from None


def _load(store: Store, part: str, file: Path, replace: bool) -> dict[str, Any]:
    try:
        if part in ("aliases", "sequence"):
            return getattr(reference, part)(store, file, replace=replace)
        return annotation(store, file, kind=part, replace=replace)
    except UserError:
        file.unlink()  # it may be an error page, which the cache would otherwise serve for ever
        raise
