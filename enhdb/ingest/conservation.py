"""Conservation scores."""

from pathlib import Path
from typing import Any

import numpy as np

from enhdb.ingest.bins import Bins, open_track, write_bins
from enhdb.ingest.job import Job, ingests
from enhdb.ingest.placing import Placer
from enhdb.store import names
from enhdb.store.publish import Draft
from enhdb.store.store import Store


@ingests
def conservation(store: Store, file: Path, *, name: str = "phastCons", replace: bool = False) -> Job:
    """Load conservation scores. A gap is unknown, not zero.

    Args:
        file: bigWig, wig or bedGraph
        name: the track's name
        replace: overwrite the dataset if it exists
    """
    name, placer = names.checked(name, "the name"), Placer(store)
    source = placer.check(open_track(file))

    def build(draft: Draft) -> dict[str, Any]:
        bins = Bins(store.genome)
        bins.add_track(source, placer)
        draft.constants["track"] = name
        write_bins(draft, "conservation", store.genome, bins.totals / np.maximum(bins.covered, 1), bins.covered > 0)
        return placer.report(draft.manifest.dataset)

    return Job(store, f"conservation/{name}", "conservation", [file], build, replace)
