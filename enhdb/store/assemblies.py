"""The common assemblies, told apart by their chromosomes' lengths."""

from enhdb.store.genome import plain_name

LENGTHS = {
    "hg18": {"1": 247_249_719, "2": 242_951_149, "20": 62_435_964, "21": 46_944_323, "22": 49_691_432},
    "hg19": {"1": 249_250_621, "2": 243_199_373, "20": 63_025_520, "21": 48_129_895, "22": 51_304_566},
    "hg38": {"1": 248_956_422, "2": 242_193_529, "20": 64_444_167, "21": 46_709_983, "22": 50_818_468},
    "mm9": {"1": 197_195_432, "2": 181_748_087},
    "mm10": {"1": 195_471_971, "2": 182_113_224},
    "mm39": {"1": 195_154_279, "2": 181_755_017},
}
OTHER_NAMES = {"ncbi36": "hg18", "grch37": "hg19", "b37": "hg19", "grch38": "hg38", "grcm38": "mm10", "grcm39": "mm39"}


def ucsc_name(assembly: str) -> str:
    name = OTHER_NAMES.get(assembly.lower(), assembly.lower())
    return name if name in LENGTHS else assembly


def recognise(sizes: dict[str, int]) -> str | None:
    stated = {(plain_name(chrom), length) for chrom, length in sizes.items()}
    return next((assembly for assembly, lengths in LENGTHS.items() if stated & lengths.items()), None)


def species_of(assembly: str | None) -> str | None:
    return {"hg": "human", "mm": "mouse"}.get((assembly or "")[:2])
