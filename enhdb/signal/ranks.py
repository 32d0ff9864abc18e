"""Percentile scaling, which makes coverage, fold changes, log ratios, -log10 p and z-scores alike.

A track is smoothed first and ranked second, because the rank of a single noisy bin says little. Only the order of the
smoothed values matters, so neither depth nor a pile-up sets the scale.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from enhdb.arrays import expand
from enhdb.compiled import compiled
from enhdb.store.genome import Genome, plain_name
from enhdb.store.manifest import Manifest
from enhdb.store.store import Store

# Rarer values than this are not told apart, so scaled values end at 4.
SMALLEST_SHARE = 1e-4
MOST_SAMPLED_BINS = 1_000_000
KERNEL_SIGMAS = 3
# Bins further than this from any change in a dense track are padding, not measurements.
DATA_REACH_BP = 50_000
# In a sparse track, such as 0/1 calls, a gap is real unless it is this many times the 99th percentile of its gaps.
IMPLAUSIBLE_GAP = 100

# Percentiles are tabulated on a logarithmic grid of the distance from the median. The grid is the exponent and first
# mantissa bits of a float32, so a look-up needs no search.
_FRACTION_BITS = 17
_NEAREST, _FURTHEST = np.float32(2.0**-8), np.float32(2.0**12)
_FIRST_BITS = int(_NEAREST.view(np.int32))
_SIDE = ((int(_FURTHEST.view(np.int32)) - _FIRST_BITS) >> _FRACTION_BITS) + 1


@dataclass(frozen=True)
class Percentiles:
    """Maps a value to -log10 of the share of a reference sample that is higher. Ties count as half."""

    median: float
    spread: float
    table: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> "Percentiles":
        sample = np.ascontiguousarray(sample, np.float32)
        median, high = np.quantile(sample, [0.5, 0.999])
        spread = float(high - median) or float(np.abs(sample - median).max()) or 1.0
        counts = _grid_counts(sample, np.float32(median), np.float32(1 / spread))
        higher = (np.cumsum(counts[::-1])[::-1] - counts / 2) / len(sample)
        return cls(float(median), spread, -np.log10(np.minimum(higher + SMALLEST_SHARE, 1)).astype(np.float32))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self._through(self.table, values, np.dtype(np.float32))

    def in_steps(self, values: np.ndarray, steps_per_unit: int, dtype: np.dtype) -> np.ndarray:
        """The same, rounded to whole steps of an unsigned type."""
        return self._through(self.table * np.float32(steps_per_unit) + np.float32(0.5), values, dtype)

    def _through(self, table: np.ndarray, values: np.ndarray, dtype: np.dtype) -> np.ndarray:
        values, scaled = np.ascontiguousarray(values, np.float32), np.empty(np.shape(values), dtype)
        _look_up(values.ravel(), np.float32(self.median), np.float32(1 / self.spread), table, scaled.ravel())
        return scaled


@dataclass(frozen=True)
class Scaling:
    """Gaussian smoothing, then percentiles. Fitted once on a whole track, it scales any stretch of it alike."""

    sigma_bins: float
    percentiles: Percentiles

    @classmethod
    def fit(cls, track: np.ndarray, reference_bins: np.ndarray, sigma_bins: float) -> "Scaling":
        return cls(sigma_bins, Percentiles.of(smooth(track, sigma_bins, at=reference_bins)))

    def __call__(self, track: np.ndarray) -> np.ndarray:
        return self.percentiles(smooth(track, self.sigma_bins))


def rebinned(store: Store, bin_bp: int) -> Genome:
    """The store's genome with wider bins. It is the store's own at its own bin size."""
    return store.genome if bin_bp == store.bin_size else Genome(store.sizes(), bin_bp)


def read_track(store: Store, manifest: Manifest, bin_bp: int) -> np.ndarray:
    """A mark's pooled signal, with a value for each bin of `rebinned(store, bin_bp)`."""
    genome = rebinned(store, bin_bp)
    track = np.zeros(genome.bin_count, np.float32)
    for part in store.scan_parts("signal", manifest):
        for rows in part.select("bin", "value").collect().iter_slices(1 << 18):
            bins = rows["bin"].to_numpy()
            if bin_bp != store.bin_size:
                chroms, positions = store.genome.off_axis(bins * store.bin_size)
                bins = genome.first_bins[chroms] + positions // bin_bp
            _add_rows(track, bins, rows["value"].to_numpy(), np.float32(store.bin_size / bin_bp))
    return track


def smooth(track: np.ndarray, sigma_bins: float, at: np.ndarray | None = None) -> np.ndarray:
    """Convolve with a Gaussian that reaches three sigmas each way. The first and last values continue past the ends.

    With `at`, only those bins are worked out, to the same digits.
    """
    track = np.ascontiguousarray(track, np.float32)
    reach = int(KERNEL_SIGMAS * sigma_bins)
    if not reach or not len(track):
        return track if at is None else track[at]
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_bins) ** 2)
    kernel = (kernel / kernel.sum()).astype(np.float32)
    return _convolve(track, kernel) if at is None else _convolve_at(track, kernel, at)


def without_data(track: np.ndarray, bin_bp: int) -> tuple[np.ndarray, np.ndarray]:
    """The first bins and ends of the flat stretches that are too long to be measurements.

    These are absent records, or the zeros that tools write over chromosomes with no reads.
    """
    shortest = max(2, 2 * DATA_REACH_BP // IMPLAUSIBLE_GAP // bin_bp)
    starts, ends, stretches = _flat_stretches(track, shortest)
    lengths = np.sort(ends - starts)[::-1]
    usual = lengths[rank] if (rank := max(2, stretches // 100)) < len(lengths) else 0
    implausible = ends - starts > max(2 * DATA_REACH_BP // bin_bp, IMPLAUSIBLE_GAP * usual)
    return starts[implausible], ends[implausible]


def reference_bins(genome: Genome, assayed: pl.DataFrame, gaps: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """An even sample of the bins that ranks are taken from: assayed, off chrM, and outside `without_data`'s gaps."""
    bin_bp = genome.bin_size
    nuclear = assayed.filter(~pl.col("chrom").is_in(mitochondrial(genome)))
    starts, ends = (genome.on_axis(nuclear, edge) // bin_bp for edge in ("start", "end"))
    starts, ends = _outside(starts, ends, (gaps[0] + DATA_REACH_BP // bin_bp), (gaps[1] - DATA_REACH_BP // bin_bp))
    # An odd stride does not fall in step with the bins of a coarser track.
    stride = int((ends - starts).sum()) // MOST_SAMPLED_BINS | 1
    firsts = -(-starts // stride)
    return expand(firsts, -(-ends // stride) - firsts)[0] * stride


def mitochondrial(genome: Genome) -> list[str]:
    return [name for name in genome.names if plain_name(name) == "m"]


def _outside(
    starts: np.ndarray, ends: np.ndarray, gap_starts: np.ndarray, gap_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Disjoint ranges, less disjoint gaps."""
    edges = np.concatenate([starts, ends, gap_starts, gap_ends])
    steps = np.repeat([1, -1, -1, 1], [len(starts), len(ends), len(gap_starts), len(gap_ends)])
    order = np.argsort(edges, kind="stable")
    kept = np.flatnonzero(np.cumsum(steps[order])[:-1] > 0)
    return edges[order][kept], edges[order][kept + 1]


@compiled()
def _add_rows(track: np.ndarray, bins: np.ndarray, values: np.ndarray, weight: np.float32) -> None:
    for row in range(len(bins)):
        track[bins[row]] += values[row] * weight


@compiled()
def _convolve(track: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """In pieces that stay in the cache, with the taps outermost so that the inner loop is vectorised."""
    piece, reach = 4096, len(kernel) // 2
    smoothed = np.zeros(len(track), np.float32)
    for first in range(0, len(track), piece):
        out = smoothed[first : first + piece]
        low, high = first - reach, first + len(out) + reach
        inside = low >= 0 and high <= len(track)
        padded = track[low:high] if inside else track[np.clip(np.arange(low, high), 0, len(track) - 1)]
        for tap in range(len(kernel)):
            shifted, weight = padded[tap:], kernel[tap]
            for index in range(len(out)):
                out[index] += weight * shifted[index]
    return smoothed


@compiled()
def _convolve_at(track: np.ndarray, kernel: np.ndarray, bins: np.ndarray) -> np.ndarray:
    smoothed = np.zeros(len(bins), np.float32)
    for row in range(len(bins)):
        first, total = bins[row] - len(kernel) // 2, np.float32(0)
        for tap in range(len(kernel)):
            total += kernel[tap] * track[min(max(first + tap, 0), len(track) - 1)]
        smoothed[row] = total
    return smoothed


@compiled()
def _flat_stretches(track: np.ndarray, shortest: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The runs of one value that are at least `shortest` long, and the number of all runs."""
    bounds = np.empty((2, len(track) // shortest + 1), np.int64)
    found, runs, start = 0, 1, 0
    for index in range(1, len(track)):
        changes = track[index] != track[index - 1]
        if index - start >= shortest and changes:
            bounds[0, found], bounds[1, found] = start, index
            found += 1
        runs += changes
        start += changes * (index - start)
    bounds[0, found], bounds[1, found] = start, len(track)
    found += len(track) - start >= shortest
    return bounds[0, :found].copy(), bounds[1, :found].copy(), runs


@compiled(inline="always")
def _on_grid(distance: np.float32) -> tuple[np.uint32, np.float32]:
    """The grid point below a distance from the median, and how far it is towards the next."""
    bits = np.float32(min(abs(distance) + _NEAREST, _FURTHEST)).view(np.int32) - np.int32(_FIRST_BITS)
    position = np.int32((_SIDE << _FRACTION_BITS) + (bits if distance > 0 else -bits))
    fraction = np.float32(position & np.int32((1 << _FRACTION_BITS) - 1)) * np.float32(0.5**_FRACTION_BITS)
    return np.uint32(position >> _FRACTION_BITS), fraction


@compiled()
def _grid_counts(sample: np.ndarray, median: np.float32, factor: np.float32) -> np.ndarray:
    """A histogram with linear binning, so that rounding in the values hardly moves it."""
    counts = np.zeros(2 * _SIDE + 1)
    for value in sample:
        point, fraction = _on_grid((value - median) * factor)
        counts[point] += 1 - fraction
        counts[point + 1] += fraction
    return counts


@compiled()
def _look_up(values: np.ndarray, median: np.float32, factor: np.float32, table: np.ndarray, scaled: np.ndarray) -> None:
    rises = np.diff(table)
    for index in range(len(values)):
        point, fraction = _on_grid((values[index] - median) * factor)
        scaled[index] = table[point] + fraction * rises[point]
