"""The files of the results folder."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from enhdb.store.store import Store
from enhdb.workflow.steps import Step

RESULTS = "results"
TABLE = "SELECT * EXCLUDE (run) FROM enhancers_in($name) ORDER BY rank"
LINKS = "SELECT * EXCLUDE (run) FROM links WHERE run = $name AND linked ORDER BY score DESC, chrom, start, gene"
CONTRAST = "FROM contrast_table($name)"
SIGNAL = 'SELECT chrom, start, "end", value FROM signal WHERE sample = $name AND mark = $mark'


@dataclass
class Track:
    """For a genome browser. Its file is relative to the results folder."""

    file: str
    label: str
    type: str  # bed, bedpe, bigBed, bigInteract or bigWig


class Results:
    """An export for each result that the store allows."""

    def __init__(self, store: Store, out: Path, runs: dict[str, str], contrasts: Sequence[str]) -> None:
        self.store, self.out = store, out
        self.steps: list[Step] = []
        self.tracks: list[Track] = []
        self._stems: dict[str, str] = {}
        for sample, run in runs.items():
            self._signal(sample)
            self._export(f"{self._stem(sample)}.enhancers.tsv", None, query=TABLE, params={"name": run})
            self._calls(run, f"{self._stem(sample)}.enhancers", f"{sample} enhancers")
            if store.find(f"run/{run}-super"):
                self._calls(f"{run}-super", f"{self._stem(sample)}.super-enhancers", f"{sample} super-enhancers")
            self._links(sample, run)
        for name in contrasts:
            self._export(f"{self._stem(name)}.tsv", None, query=CONTRAST, params={"name": name})
            for change in ("gained", "lost"):
                self._calls(f"{name}-{change}", f"{self._stem(name)}.{change}", f"{name} {change}")

    def _stem(self, name: str) -> str:
        """A name that is safe in a file system and a URL, and unlike the others in any letter case."""
        if name not in self._stems:
            safe = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("-") or "_"
            taken = {stem.lower() for stem in self._stems.values()}
            self._stems[name] = next(stem for stem in _numbered(safe) if stem.lower() not in taken)
        return self._stems[name]

    def _export(self, file: str, reads: Sequence[str] | None, **named: object) -> None:
        path = f"{RESULTS}/{file}"
        arguments = [self.out / "store", self.out / path]
        self.steps.append(Step(f"write {path}", "export", arguments, named, essential=True, file=path, reads=reads))

    def _track(self, file: str, label: str, type: str, reads: str, **named: object) -> None:
        self._export(file, [reads], **named)
        self.tracks.append(Track(file, label, type))

    def _signal(self, sample: str) -> None:
        for mark in self.store.datasets("signal", sample):
            file, params = (
                f"tracks/{self._stem(sample)}.{self._stem(mark.name)}.bw",
                {"name": sample, "mark": mark.name},
            )
            self._track(file, f"{sample} {mark.name}", "bigWig", mark.dataset, query=SIGNAL, params=params)

    def _calls(self, run: str, stem: str, label: str) -> None:
        if manifest := self.store.find(f"run/{run}"):
            self._track(f"{stem}.bed", label, "bed", manifest.dataset, run=run)
            if manifest.row_count:
                self._track(f"tracks/{stem}.bb", label, "bigBed", manifest.dataset, run=run)

    def _links(self, sample: str, run: str) -> None:
        if links := self.store.find(f"links/{run}"):
            stem, label = f"{self._stem(sample)}.links", f"{sample} links"
            self._export(f"{stem}.tsv", [links.dataset], query=LINKS, params={"name": run})
            self._track(f"{stem}.bedpe", label, "bedpe", links.dataset, run=run)
            if links.details["links"]:
                self._track(f"tracks/{stem}.interact.bb", label, "bigInteract", links.dataset, run=run)


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}_{number}" for number in range(2, 1 << 30))
