"""Publishing, provenance, dependencies and export."""

import hashlib
import json
import os
import shutil

import duckdb
import polars as pl
import pytest
from helpers import ROOT, files_in, one, rows, write

import enhdb
from enhdb.errors import UserError
from enhdb.store.schema import table_columns


@pytest.fixture
def bed(tmp_path):
    return write(tmp_path / "a.bed", [("chr1", 10, 20)])


def test_every_view_exists_in_an_empty_store(db):
    assert {
        table: one(db, f"SELECT count(*) FROM {table}") for table in [*table_columns(), "datasets"] if table != "chroms"
    } == dict.fromkeys({*table_columns(), "datasets"} - {"chroms"}, 0)


def test_repeating_is_a_no_op_and_another_file_needs_replace(db, bed, tmp_path):
    assert [db.ingest_peaks(bed, sample=sample, target="t")["status"].item() for sample in ("Hela", "HELA")] == [
        "ingested",
        "unchanged",
    ]
    assert one(db, "SELECT checksum FROM datasets") == hashlib.sha256(bed.read_bytes()).hexdigest()
    other = write(tmp_path / "b.bed", [("chr1", 30, 40)])
    with pytest.raises(UserError, match="--replace"):
        db.ingest_peaks(other, sample="hela", target="T")
    with pytest.raises(UserError, match="line 1"):
        db.ingest_peaks(write(tmp_path / "c.bed", [("chr1", 9, 1)]), sample="hela", target="T", replace=True)
    assert one(db, "SELECT start FROM peaks") == 10
    db.ingest_peaks(other, sample="hela", target="T", replace=True)
    assert rows(db, "SELECT sample, target, start FROM peaks") == [("Hela", "t", 30)]
    assert len(list((db.path / "data").iterdir())) == 1


def test_init_repeats_but_never_overwrites(db, tmp_path):
    enhdb.init(db.path, tmp_path / "genome.sizes")
    with pytest.raises(UserError, match="already a store"):
        enhdb.init(db.path, tmp_path / "genome.sizes", bin_size=50)
    with pytest.raises(UserError, match="holds other files"):
        enhdb.init(tmp_path, tmp_path / "genome.sizes")


def test_a_newer_format_is_refused_by_name(db):
    settings = json.loads((db.path / "store.json").read_text())
    (db.path / "store.json").write_text(json.dumps(settings | {"format_version": 99}))
    with pytest.raises(UserError, match="store format 99"):
        db.ls()


def test_what_was_built_from_a_dataset_is_never_silently_orphaned(demo, bed):
    with pytest.raises(UserError, match=r"model/boost.*came from peaks/liver/p300"):
        demo.rm("peaks/liver/p300")
    demo.ingest_peaks(bed, sample="liver", target="DHS", replace=True)
    stale = set(demo.ls().filter("stale")["dataset"])
    assert {"model/boost", "run/boost", "genes/boost"} <= stale and not {"model/chroma", "run/chroma"} & stale
    assert one(demo, "SELECT count(*) FROM validation") == 0
    assert demo.rm("model/chroma", cascade=True)["removed"].to_list() == ["run/chroma", "model/chroma"]


def test_verify_finds_changed_and_missing_files_and_replace_mends(db, bed):
    db.ingest_peaks(bed, sample="s", target="t")
    (file,) = db.path.glob("data/*/*.parquet")
    file.write_bytes(file.read_bytes()[:-1] + b"x")
    with pytest.raises(UserError, match=r"peaks/s/t.*has changed"):
        db.verify()
    file.unlink()
    with pytest.raises(UserError, match="is missing"):
        db.verify()
    db.ingest_peaks(bed, sample="s", target="t", replace=True)
    assert db.verify().rows() == [("peaks/s/t", "ok")]


def test_a_manifest_cannot_point_outside_the_store(db, bed):
    db.ingest_peaks(bed, sample="s", target="t")
    (file,) = (db.path / "manifests").iterdir()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"id": "../.."}))
    with pytest.raises(UserError, match="damaged"):
        db.rm("peaks/s/t")


@pytest.mark.parametrize("folder", ['it\'s "here"', "a*b?", "[x]", "sample=1", "données"])
def test_odd_paths_work_from_ingest_to_export(demo, tmp_path, folder):
    (tmp_path / "axbx").mkdir()
    shutil.copytree(demo.path, tmp_path / "axbx/s")  # what an unescaped pattern would match too
    calls = one(demo, "SELECT count(*) FROM predictions WHERE run = 'boost'")
    home = tmp_path / folder
    home.mkdir()
    moved = enhdb.open(demo.path.rename(home / "s"))
    moved.ingest_annotation(write(home / "[1]*.bed", [("chr1", 1, 2)]), kind="other")
    assert moved.predict("boost", name=folder)["calls"].item() == calls
    assert moved.validate(folder).height > 10
    assert moved.export(home / "[2]*.parquet", run=folder)["rows"].item() == calls


def test_a_read_only_store_opens_and_refuses_writes(demo, bed, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # permissions do not bind root
    stamps = {path: path.stat().st_mtime_ns for path in demo.path.rglob("*")}
    assert one(demo, "SELECT count(*) FROM predictions") > 0
    demo.verify()
    demo.export(tmp_path / "out.bed", run="boost")
    with pytest.raises(UserError, match="read-only"):
        demo.ingest_annotation(bed, kind="other")
    assert stamps == {path: path.stat().st_mtime_ns for path in demo.path.rglob("*")}


def test_a_catalogue_numbers_rows_alike_in_whatever_order_they_arrive(db, tmp_path):
    db.catalog(tmp_path / "c.duckdb")
    query = """WITH t AS (SELECT 'chr1' AS chrom, n AS start, n + 1 AS "end" FROM range(3) r(n) ORDER BY n DESC)
        SELECT start, __enhdb_row FROM __enhdb_numbered('t') ORDER BY start"""
    with duckdb.connect(tmp_path / "c.duckdb", read_only=True) as plain:
        assert plain.sql(query).fetchall() == [(0, 1), (1, 2), (2, 3)]


def test_the_catalog_works_in_plain_duckdb(demo, tmp_path):
    demo.catalog(tmp_path / "c.duckdb")
    with duckdb.connect(tmp_path / "c.duckdb", read_only=True) as plain:
        for query in ("SELECT count(*) FROM nearest('predictions', 'peaks')", "SELECT count(*) FROM datasets"):
            assert plain.sql(query).fetchall() == rows(demo, query)


def test_sql_takes_frames(demo):
    mine = pl.DataFrame({"chrom": ["chr1"], "start": [0], "end": [5_000_000]})
    assert demo.sql(
        "SELECT overlap_count FROM count_overlaps('mine', 'peaks')", tables={"mine": mine}
    ).fetchall() == rows(demo, "SELECT count(*) FROM peaks WHERE chrom = 'chr1'")


@pytest.mark.parametrize("format", [1, 2])
def test_a_store_of_each_released_format_opens_whole(tmp_path, format):
    """Never write these fixtures again: they stand for the stores that users already have."""
    db = enhdb.open(shutil.copytree(ROOT / f"tests/fixtures/store-format-{format}", tmp_path / "old"))
    before = files_in(db.path)
    assert set(db.verify()["status"]) == {"ok"}
    expected = json.loads((ROOT / f"tests/fixtures/store-format-{format}.json").read_text())
    assert {table: db.sql(f"FROM {table}").pl().height for table in expected} == expected
    assert files_in(db.path) == before
    for model, calls in rows(db, "SELECT model, count(*) FROM predictions WHERE run = model GROUP BY 1"):
        db.predict(model, name=f"new-{model}", top=calls)
        old, new = (
            db.sql(f"SELECT summit, score FROM predictions WHERE run = '{run}' ORDER BY 1").pl()
            for run in (model, f"new-{model}")
        )
        assert old["summit"].equals(new["summit"])
        assert old["score"].to_list() == pytest.approx(new["score"].to_list(), abs=1e-4)
    db.report("boost", tmp_path / "report.html")
