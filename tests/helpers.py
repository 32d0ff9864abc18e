import gzip
import os
import sys
from pathlib import Path

import pyBigWig
import pytest

import enhdb

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
DATA = SHARED / "data"
ENHDB = str(Path(sys.executable).with_name("enhdb"))
SIZES = {"chr1": 100_000, "chr2": 50_050, "chrM": 16_571}

# In CI, missing data is a failure and not a skip.
needs_data = pytest.mark.skipif(
    not DATA.is_dir() and not os.environ.get("CI"), reason="the real data in ../shared/data is absent"
)


def write(path, rows, separator="\t"):
    text = rows if isinstance(rows, str) else "".join(separator.join(map(str, row)) + "\n" for row in rows)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def read(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return [line.rstrip("\n").split("\t") for line in lines]


def rows(db, query):
    return db.sql(query).fetchall()


def one(db, query):
    ((value,),) = rows(db, query)
    return value


def write_bigwig(path, intervals, sizes=SIZES):
    with pyBigWig.open(str(path), "w") as out:
        out.addHeader(list(sizes.items()))
        chroms, starts, ends, values = map(list, zip(*intervals, strict=True))
        out.addEntries(chroms, starts, ends=ends, values=[float(value) for value in values])
    return path


def hg19(folder, **annotations):
    db = enhdb.init(folder / "hg19", DATA / "reference/hg19.chrom.sizes")
    for kind, file in annotations.items():
        db.ingest_annotation(DATA / "reference" / file, kind=kind)
    return db


def load_cell(db, cell, signal=None):
    for file in sorted((DATA / "peaks" / cell).glob("*.gz")):
        if "STARR" not in file.name:
            db.ingest_peaks(file, sample=cell, target=file.name.split(".")[0])
    for file in sorted((DATA / signal / cell).iterdir()) if signal else ():
        db.ingest_signal(file, sample=cell, mark=file.name.split(".")[0])


def yardstick():
    sys.path.append(str(SHARED))
    import yardstick

    return yardstick


def files_in(store):
    return sorted(
        str(path.relative_to(store)) for path in store.rglob("*") if path.is_file() and path.suffix != ".lock"
    )
