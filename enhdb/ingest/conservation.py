"""Conservation scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from enhdb.ingest.bin_rows import write_bins
from enhdb.ingest.bins import Bins, open_track
from enhdb.ingest.job import Job, ingests
from enhdb.ingest.placing import Placer
from enhdb.records import Json
from enhdb.store import names
from enhdb.store.publish import Draft
from enhdb.store.store import Store


@ingests
def conservation(
    store: Store, file: Path, *, name: str = "phastCons", columns: Sequence[str] = (), replace: bool = False
) -> Job:
    """Load conservation scores. A gap is unknown, not zero.

    Args:
        file: bigWig, wig or bedGraph
        name: the track's name
        columns: a table's columns in order, such as chrom,start,end,-,value, where no header says
        replace: overwrite the dataset if it exists
    """
    name, placer = names.checked(name, "the name"), Placer(store)
    source = placer.check(open_track(file, None, columns, is_told=True))

    def build(draft: Draft) -> Json:
        bins = Bins(source, placer)
        draft.constants["track"] = name
        means = bins.totals / np.maximum(bins.covered, 1)
        write_bins(draft, "conservation", store.genome, bins.covered, {"value": means})
        return placer.report(draft.manifest.dataset)

    parameters: Json = {"columns": ",".join(columns) or None}
    return Job(store, f"conservation/{name}", "conservation", [file], build, replace, parameters=parameters)
