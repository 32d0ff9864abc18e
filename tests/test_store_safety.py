"""Nothing destroys a store, and nothing reads a damaged or outdated one without a word."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import duckdb
import polars as pl
import pytest
from helpers import ENHDB, ROOT, files_in, one, rows, write

import enhdb
from enhdb.errors import UserError


@pytest.fixture
def bed(tmp_path):
    return write(tmp_path / "a.bed", [("chr1", 10 * n, 10 * n + 7, f"p{n}", 3 * n) for n in range(1001, 1300)])


@pytest.fixture
def filled(db, bed):
    db.ingest_peaks(bed, sample="s", target="DHS")
    db.ingest_predictions(bed, sample="s", name="r")
    return db


def stamps(store):
    return {path: path.stat().st_mtime_ns for path in store.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_data_outlives_its_manifests(filled, bed, tmp_path):
    data = files_in(filled.path / "data")
    (filled.path / "manifests").rename(tmp_path / "elsewhere")
    with pytest.raises(UserError):
        filled.rm("run/r")
    assert files_in(filled.path / "data") == data
    with pytest.raises(UserError, match="no manifest"):
        filled.verify()
    filled.ingest_annotation(bed, kind="other")
    assert filled.verify(repair=True)["dataset"].to_list() == ["annotation/other", "peaks/s/DHS", "run/r"]
    assert one(filled, "SELECT count(*) FROM peaks") == 299


@pytest.mark.parametrize("target", ["store.json", "chroms.parquet", "data/*/peaks*.parquet"])
def test_no_output_takes_the_place_of_a_store_s_file(filled, tmp_path, target):
    (file,) = filled.path.glob(target)
    (tmp_path / "link.parquet").symlink_to(file)
    before = file.read_bytes()
    for attempt in (
        lambda: filled.export(file, query="SELECT 1", replace=True),
        lambda: filled.catalog(file, replace=True),
        lambda: filled.sql(f"COPY (SELECT 1) TO '{tmp_path}/link.parquet'"),
    ):
        with pytest.raises(UserError):
            attempt()
        assert file.read_bytes() == before


@pytest.mark.parametrize(
    "statement",
    [
        "COPY chroms TO '{}'",
        "copy (SELECT 'é to ''x''' FROM chroms) /* TO 'y' */ to '{}' (HEADER)",
        "SELECT 1; EXPLAIN ANALYZE COPY chroms (chrom) TO '{}'",
    ],
)
def test_copy_overwrites_only_if_asked(db, tmp_path, statement):
    kept = write(tmp_path / "kept.csv", "precious")
    with pytest.raises(UserError, match="--replace"):
        db.sql(statement.format(kept))
    assert kept.read_text() == "precious"
    db.sql(statement.format(kept), replace=True).fetchall()
    assert kept.read_text() != "precious"


def test_the_litter_of_sync_tools_is_ignored(filled):
    manifest = next((filled.path / "manifests").glob("peaks*"))
    manifest.with_name(f"._{manifest.name}").write_bytes(b"\0\5\26\7")
    shutil.copy(manifest, manifest.with_name(f"{manifest.stem} copy.json"))
    assert filled.ls()["dataset"].to_list() == ["peaks/s/DHS", "run/r"]
    assert one(filled, "SELECT count(*) FROM peaks") == 299


def test_the_same_command_mends_a_cut_file_and_nothing_turns_stale(cli, filled, bed):
    filled.validate("r")
    (file,) = filled.path.glob("data/*/peaks*.parquet")
    file.write_bytes(file.read_bytes()[:100])
    for words in (["sql", filled.path, "FROM peaks"], ["validate", filled.path, "r", "--seed", 1]):
        assert "peaks/s/DHS is damaged" in cli.fails(*words)
    assert one(filled, "SELECT count(*) FROM predictions") == 299
    filled.ingest_peaks(bed, sample="s", target="DHS")
    assert filled.verify().rows() == [("peaks/s/DHS", "ok"), ("run/r", "ok"), ("validation/r", "ok")]


def test_no_flipped_bit_changes_a_result_silently(filled):
    (file,) = filled.path.glob("data/*/peaks*.parquet")
    whole, chance = file.read_bytes(), random.Random(0)
    for _ in range(12):
        flipped = bytearray(whole)
        flipped[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        file.write_bytes(flipped)
        with pytest.raises(UserError, match="damaged"):
            filled.sql("FROM peaks").fetchall()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("during", ["start-up", "a query"])
def test_a_signal_stops_the_command_quietly(db, tmp_path, number, during):
    started = tmp_path / "started.csv"
    query = f"COPY chroms TO '{started}'; SELECT sum(hash(range)) FROM range(10000000000000)"
    reporting = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    with subprocess.Popen([ENHDB, "sql", db.path, query], stderr=subprocess.PIPE, text=True, env=reporting) as process:
        try:
            if during == "start-up":
                next(line for line in process.stderr if "duckdb" in line)
            else:
                next(line for line in process.stderr if "enhdb.store.query" in line)
                while not started.exists():
                    time.sleep(0.05)
                time.sleep(0.5)
            process.send_signal(number)
            errors = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == 128 + number and "Traceback" not in errors


def test_a_catalogue_on_a_full_disk_is_a_plain_error(filled, tmp_path):
    result = subprocess.run(
        [ENHDB, "catalog", filled.path, tmp_path / "c.duckdb"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert result.returncode == 1 and "Traceback" not in result.stderr and not (tmp_path / "c.duckdb").exists()


def test_a_catalogue_is_in_duckdb_1_s_format_and_refuses_old_answers(filled, bed, tmp_path):
    filled.catalog(tmp_path / "c.duckdb")
    assert int.from_bytes((tmp_path / "c.duckdb").read_bytes()[12:20], "little") == 64  # that of DuckDB 1.0
    with duckdb.connect(tmp_path / "c.duckdb", read_only=True) as plain:
        assert plain.sql("SELECT count(*) FROM peaks").fetchall() == [(299,)]
        filled.ingest_peaks(bed, sample="new", target="DHS")
        for query in ("SELECT count(*) FROM peaks", "FROM peaks WHERE sample = 'new'", "FROM signal"):
            with pytest.raises(duckdb.Error, match="store has changed"):
                plain.sql(query).fetchall()


def test_retraining_marks_runs_stale_and_their_readers_say_so(cli, demo, tmp_path):
    demo.train_chroma(sample="liver", name="chroma", no_search=True, shift=0, replace=True)
    assert demo.ls().filter("stale", pl.col("dataset").str.starts_with("run/"))["dataset"].to_list() == ["run/chroma"]
    for words in (
        ["export", demo.path, tmp_path / "a.bed", "--run", "chroma"],
        ["validate", demo.path, "chroma"],
        ["stitch", demo.path, "chroma", "--name", "s"],
        ["sql", demo.path, "SELECT count(*) FROM predictions"],
    ):
        cli.caplog.clear()
        cli(*words)
        assert "run/chroma is stale" in cli.notes
    cli.caplog.clear()
    cli("sql", demo.path, "SELECT count(*) FROM predictions WHERE run = 'boost'")
    assert "stale" not in cli.notes


def test_a_repeat_of_any_command_changes_nothing(cli, demo, demo_folder, tmp_path):
    store, data, out = demo.path, demo_folder / "data", tmp_path / "out"
    out.mkdir()
    commands = [
        ["segment", store, "--sample", "liver"],
        ["train", "chroma", store, "--sample", "liver", "--name", "m", "--no-search", "--shift", 0],
        ["predict", store, "m", "--name", "m", "--top", 100],
        ["validate", store, "m"],
        ["compare", store, "m", "boost"],
        ["genes", store, "m", "--gene-sets", data / "gene_sets.gmt.gz"],
        ["consensus", store, "m", "boost", "--name", "joined"],
        ["stitch", store, "m", "--name", "super"],
        ["model", "export", store, "m", out / "m.model"],
        ["model", "load", store, out / "m.model", "--name", "loaded"],
        ["export", store, out / "a.bed.gz", "--run", "m"],
        ["report", store, "m", out / "a.html"],
        ["catalog", store, out / "a.duckdb"],
    ]
    first = [cli(*words) for words in commands]
    before = stamps(store) | stamps(out)
    assert [cli(*words) for words in commands] == first
    assert stamps(store) | stamps(out) == before
    assert "--replace" in cli.fails(*commands[2][:-1], 50)


def test_a_kill_during_the_first_write_to_an_old_store_loses_nothing(tmp_path, bed):
    """The process dies at each rename in turn, as those are the only steps that change what the store is."""
    script = """
import os, sys
from enhdb.cli.main import main
left, rename = int(sys.argv[1]), os.replace
def dying(*paths):
    global left
    if (left := left - 1) < 0:
        os._exit(9)
    rename(*paths)
os.replace = dying
sys.exit(main(sys.argv[2:]))
"""
    expected = json.loads((ROOT / "tests/fixtures/store-format-1.json").read_text())
    formats = []
    for renames in range(3):
        db = enhdb.open(shutil.copytree(ROOT / "tests/fixtures/store-format-1", tmp_path / str(renames)))
        words = ["ingest", "predictions", db.path, bed, "--sample", "s", "--name", "new"]
        code = subprocess.run([sys.executable, "-c", script, str(renames), *words], capture_output=True).returncode
        assert code == (0 if renames == 2 else 9) and set(db.verify()["status"]) == {"ok"}
        added = {"predictions": 299, "datasets": 1} if renames == 2 else {}
        assert {table: one(db, f"SELECT count(*) FROM {table}") - added.get(table, 0) for table in expected} == expected
        formats.append(json.loads((db.path / "store.json").read_text())["format_version"])
    assert formats == [1, 2, 2]


def test_a_misspelt_column_is_an_error(tmp_path):
    from enhdb.store.tables import write_table

    with pytest.raises(ValueError, match="no column lenght"):
        write_table(tmp_path / "a.parquet", "chroms", [pl.DataFrame({"chrom": ["chr1"], "lenght": [5]})], {})


def test_compiled_loops_need_no_writable_install_or_home(db, tmp_path):
    track = write(tmp_path / "a.bedGraph", [("chr1", 0, 100, 2)])
    script = """
import sys
import enhdb.models.calling, enhdb.models.kmers
from enhdb.compiled import load_figwig
load_figwig()
from enhdb.cli.main import main
sys.exit(main(sys.argv[1:]))
"""
    words = ["ingest", "signal", db.path, track, "--sample", "s", "--mark", "m"]
    (scratch := tmp_path / "scratch").mkdir()
    # Permissions do not bind root. With this locator alone, numba has no folder unless it is given one.
    confined = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "TMPDIR": str(scratch)}
    confined.pop("NUMBA_CACHE_DIR", None)
    assert subprocess.run([sys.executable, "-c", "import figwig"], env=confined, capture_output=True).returncode
    subprocess.run([sys.executable, "-c", script, *words], env=confined, check=True, capture_output=True)
    assert rows(db, "SELECT value FROM signal") == [(2,)]
    assert not list(scratch.iterdir())


def test_duckdb_and_polars_keep_to_the_cpu_budget(db):
    script = f"""
import enhdb, polars
print(polars.thread_pool_size(), *enhdb.open({str(db.path)!r}).sql("SELECT current_setting('threads')").fetchall()[0])
"""
    limited = {**os.environ, "SLURM_CPUS_PER_TASK": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=limited, text=True).split() == ["1", "1"]
