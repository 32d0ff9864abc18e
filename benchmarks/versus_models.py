"""The models' fast paths beside the obvious way to do the same with scikit-learn. All input is simulated."""

import time
from collections.abc import Iterator

import numpy as np
from common import Comparison
from peer_tasks import best_of_three
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from enhdb.models.chroma.checkpoints import Checkpoints
from enhdb.models.chroma.scan import decision_function
from enhdb.models.chroma.search import Budget, search
from enhdb.models.chroma.settings import Genes, Settings
from enhdb.models.chroma.svm import Loci, Merit
from enhdb.models.kmers import CANONICAL, pair_table
from enhdb.models.lmethyr.scan import window_values
from enhdb.models.saved import Model
from enhdb.parallel import Workers
from enhdb.store.sequence import pack

SAMPLED_MODELS = 8


def simulated_loci(marks: int, positives: int, negatives: int) -> Loci:
    """Three marks each rise at most of the positives, by varying amounts, under Poisson noise."""
    rng, count = np.random.default_rng(0), positives + negatives
    labels, hump = np.arange(count) < positives, np.exp(-0.5 * ((np.arange(152) - 76) / 8) ** 2)
    heights = np.zeros((marks, count, 1))
    heights[:3, :positives] = rng.lognormal(0, 0.6, (3, positives, 1)) * (rng.random((3, positives, 1)) < 0.7)
    return Loci(np.log1p(rng.poisson(1 + heights * hump)).astype(np.float32), 100, labels, np.arange(count) % 3)


def chroma_scan() -> Iterator[Comparison]:
    """scikit-learn uses one thread. enhdb is timed on one, and on all the cores, as `predict` runs it."""
    loci, settings = simulated_loci(3, 527, 5270), Settings((0, 1, 2), 5000, 100, 0, 1.0, 1.0)
    profiles = settings.cut(loci.base_profiles, 100)
    svm = SVC(gamma=settings.gamma).fit(profiles.reshape(len(profiles), -1), loci.labels)
    arrays = {"vectors": profiles[svm.support_], "weights": svm.dual_coef_[0], "bias": svm.intercept_[0]}
    decide = decision_function(Model("chroma", 0.5, vars(settings), arrays))
    windows = settings.cut(simulated_loci(3, 1000, 49_000).base_profiles, 100)
    with threadpool_limits(1):
        theirs, expected = best_of_three(lambda: svm.decision_function(windows.reshape(len(windows), -1)))
        ours, values = best_of_three(lambda: decide(windows))
    assert np.abs(values - expected).max() < 1e-4
    work = f"chroma scan, 50 k windows, {len(svm.support_):,} support vectors"
    yield Comparison(f"{work}, one thread", "SVC.decision_function", theirs, ours)
    pool, blocks = Workers(), np.array_split(windows, Workers().local_count)
    ours, _ = best_of_three(lambda: list(pool.map(decide, blocks)))
    yield Comparison(f"{work}, {pool.local_count} workers", "SVC.decision_function", theirs, ours)


def plain_fitness(loci: Loci, settings: Settings) -> float:
    profiles = settings.cut(loci.base_profiles, 100).astype(float)
    labels, values = loci.labels, np.zeros(len(loci.labels))
    kernel = rbf_kernel(profiles.reshape(len(labels), -1), gamma=settings.gamma)
    for shift in range(1, settings.shifts + 1):
        late, early = (each.reshape(len(labels), -1) for each in (profiles[:, shift:], profiles[:, :-shift]))
        term = rbf_kernel(late, early, settings.gamma)
        kernel += (term + term.T) / (2 * shift)
    for fold in range(3):
        train, test = loci.folds != fold, loci.folds == fold
        svm = SVC(C=settings.c, kernel="precomputed", class_weight={True: 1, False: 0.1})
        svm.fit(kernel[np.ix_(train, train)], labels[train])
        values[test] = svm.decision_function(kernel[np.ix_(test, train)])
    return Merit.of(values, labels, settings).fitness


def chroma_search() -> Iterator[Comparison]:
    loci, pool, start = simulated_loci(38, 527, 5270), Workers(), time.perf_counter()
    chosen, history = search(loci, Genes(38, 100, {}), Budget(), 0, pool, Checkpoints(None))
    ours = time.perf_counter() - start
    members = [Settings.of(row) for row in history if not row["exact"]]
    sample = [members[i] for i in np.random.default_rng(0).permutation(len(members))[:SAMPLED_MODELS]]
    start = time.perf_counter()
    list(pool.map(lambda settings: plain_fitness(loci, settings), sample, "Timing"))
    theirs = (time.perf_counter() - start) / SAMPLED_MODELS * len(members)
    found = next(row["fitness"] for row in history if row["exact"] and Settings.of(row) == chosen)
    work = (
        f"chroma search, 38 marks, 527 + 5,270 loci (marks {list(chosen.marks)}; fitness {found:.4f}, "
        f"by the peer {plain_fitness(loci, chosen):.4f})"
    )
    peer = f"full kernels and scikit-learn (scaled up from {SAMPLED_MODELS} of {len(members):,} models)"
    yield Comparison(work, peer, theirs, ours)


def kmer_scan() -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    codes, svm = rng.integers(0, 4, 50_000_000, np.uint8), LinearSVC().fit(rng.random((40, 512)), np.arange(40) % 2)

    def by_counting() -> np.ndarray:
        kmers = (
            np.convolve(codes[start : start + 2000], 4 ** np.arange(5), "valid")
            for start in range(0, len(codes) - 1999, 500)
        )
        return svm.decision_function([np.bincount(CANONICAL[each], minlength=512) / len(each) for each in kmers])

    theirs, expected = best_of_three(by_counting)
    packed = np.frombuffer(pack(codes), np.uint8)  # as the store keeps it
    ours, values = best_of_three(lambda: window_values(packed, pair_table(svm.coef_[0][CANONICAL]), svm.intercept_[0]))
    assert np.allclose(values, expected, atol=1e-9)
    yield Comparison("lmethyr scan, 50 Mb", "NumPy counts of each window, and scikit-learn", theirs, ours)
