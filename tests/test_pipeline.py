"""From a sheet to a report in one command."""

import shutil
import subprocess
import time
from xml.etree import ElementTree

import polars as pl
import pytest
from helpers import DATA, ENHDB, needs_data, one, read, rows, write

import enhdb
from enhdb.cli.main import main


def command(folder, *more):
    return ["pipeline", folder / "data/sheet.tsv", folder / "out", "--genome", folder / "data/genome.sizes", *more]


def ids(folder):
    return {each.dataset: each.id for each in enhdb.store.store.Store(folder / "out/store").datasets()}


def results(folder):
    found = (folder / "out/results").rglob("*.*")
    return {file.name: file.read_bytes() for file in found}


def keep_rows(folder, wanted):
    header, *lines = read(folder / "data/sheet.tsv")
    write(
        folder / "data/sheet.tsv", [header, *(line for line in lines if wanted(dict(zip(header, line, strict=False))))]
    )


@pytest.fixture(scope="module")
def finished(demo_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    shutil.copytree(demo_folder / "data", folder / "data")
    assert main(list(map(str, command(folder)))) == 0
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


@pytest.fixture
def fresh(demo_folder, tmp_path):
    shutil.copytree(demo_folder / "data", tmp_path / "data")
    return tmp_path


def test_it_finds_the_planted_enhancers_and_changes(finished):
    db = enhdb.open(finished / "out/store")
    planted = pl.read_csv(finished / "data/planted_enhancers.bed", separator="\t", has_header=False)
    planted.columns = ["chrom", "start", "end", "type"]

    def types_at(run):
        query = f"WITH calls AS (FROM predictions WHERE run = '{run}') SELECT type_b FROM overlap('calls', 'planted')"
        return db.sql(query, tables={"planted": planted}).pl()["type_b"]

    table = pl.read_csv(finished / "out/results/liver.enhancers.tsv", separator="\t")
    assert table.height == one(db, "SELECT count(*) FROM predictions WHERE run = 'liver'")
    assert types_at("liver").is_in(["liver", "shared"]).sum() > 0.85 * table.height > 150
    assert table["gene"].is_not_null().mean() > 0.5 and table["q_value"].is_not_null().all()
    for change, sample in (("gained", "brain"), ("lost", "liver")):
        assert (types_at(f"brain-vs-liver-{change}") == sample).mean() > 0.9
        assert len(read(finished / f"out/results/brain-vs-liver.{change}.bed")) > 40
    assert "held out" in {part for (part,) in rows(db, "SELECT part FROM validation_summary WHERE run = 'liver'")}


def test_the_browsers_files_name_files_that_exist(finished):
    folder = finished / "out/results"
    session = ElementTree.parse(folder / "igv_session.xml").getroot()
    listed = [each.get("path") for each in session.iter("Resource")] + [session.get("genome")]
    hub = [line.split()[1] for line in (folder / "hub.txt").read_text().splitlines() if line.startswith("bigDataUrl")]
    assert {"liver.enhancers.bed", "liver.links.bedpe", "tracks/brain.H3K27ac.bw"} <= set(listed)
    assert "tracks/liver.links.interact.bb" in hub and all((folder / file).is_file() for file in listed + hub)


def test_a_repeat_runs_no_step_and_a_moved_folder_redoes_none(cli, finished, copy):
    cli(*command(finished))
    assert "up to date" in cli.notes and "$ enhdb" not in cli.notes
    cli(*command(copy))
    assert ids(copy) == ids(finished) and results(copy) == results(finished)


def test_a_changed_file_redoes_only_what_depends_on_it(cli, copy):
    before = ids(copy)
    write(copy / "data/brain.p300.narrowPeak", read(copy / "data/brain.p300.narrowPeak")[1:])
    cli(*command(copy))
    changed = {dataset for dataset, id in ids(copy).items() if id != before[dataset]}
    assert {
        "peaks/brain/p300",
        "model/brain-boost",
        "run/brain",
        "links/brain",
        "differential/brain-vs-liver",
    } <= changed
    assert [dataset for dataset in changed if "brain" not in dataset] == []
    assert not enhdb.open(copy / "out/store").ls()["stale"].any()


def test_a_sample_taken_off_the_sheet_leaves_the_results(cli, copy):
    keep_rows(copy, lambda row: row["sample"] != "brain")
    assert "only one sample" in cli(*command(copy))["left_out"]
    assert [name for name in [*ids(copy), *results(copy)] if "brain" in name] == []


def test_an_edited_result_is_not_overwritten_unasked(cli, copy):
    table = write(copy / "out/results/liver.enhancers.tsv", "my notes")
    assert "--replace" in cli.fails(*command(copy))
    assert table.read_text() == "my notes"
    cli(*command(copy, "--replace"))
    assert table.read_text().startswith("sample\tchrom")


def test_killed_again_and_again_it_gives_the_same_results(finished, fresh):
    for last_words in ("[2/", "train boost", "enhdb links", "enhdb differential", "writing"):
        with subprocess.Popen([ENHDB, *command(fresh)], stderr=subprocess.PIPE, text=True) as process:
            next(line for line in process.stderr if last_words in line and line.startswith(("[", "$", "writing")))
            time.sleep(0.2)
            process.kill()
    assert main(list(map(str, command(fresh)))) == 0
    assert results(fresh) == results(finished)


def test_one_worker_gives_the_same_results(finished, fresh):
    subprocess.run([ENHDB, *command(fresh, "--workers", "1")], check=True)
    assert results(fresh) == results(finished)


def test_an_edited_track_is_not_overwritten_in_the_background(cli, copy):
    track = write(copy / "out/results/tracks/liver.H3K27ac.bw", "my own")
    assert "--replace" in cli.fails(*command(copy))
    assert track.read_text() == "my own"


def test_the_plan_says_what_is_left_out_and_does_nothing(cli, fresh):
    keep_rows(fresh, lambda row: row["mark"] == "H3K27ac" or row["kind"] == "gene")
    left_out = " ".join(cli(*command(fresh, "--plan"))["left_out"])
    assert "Motifs" in left_out and "Traits" in left_out and not (fresh / "out").exists()
    assert "liver: call enhancers with a shipped model" in cli.notes
    assert "its samples are liver, brain" in cli.fails(*command(fresh, "--against", "kidney"))


def test_a_sample_that_fails_its_checks_stops_neither_the_others_nor_the_report(cli, fresh):
    keep_rows(fresh, lambda row: (row["mark"], row["sample"]) == ("H3K27ac", "liver") or row["kind"] == "gene")
    flat = [(chrom, 0, length, 1) for chrom, length in read(fresh / "data/genome.sizes")]
    write(fresh / "data/flat.bedGraph", flat)
    with (fresh / "data/sheet.tsv").open("a") as sheet:
        sheet.write("signal\tflat.bedGraph\t<b>bad\tH3K27ac\n")
    assert "<b>bad: call enhancers" in cli.fails(*command(fresh))
    assert "run/liver" in ids(fresh) and "&lt;b&gt;bad" in (fresh / "out/report.html").read_text()


def test_a_count_table_gives_its_contrasts(cli, fresh):
    counts = [
        ("chr1", 5000 * n, 5000 * n + 500, 100 + n % 7, 98, *([900, 920] if n <= 9 else [99, 103]))
        for n in range(1, 200)
    ]
    write(fresh / "data/counts.tsv", [("chrom", "start", "end", "A_1", "A_2", "B_1", "B_2"), *counts])
    write(fresh / "data/sheet.tsv", [("type", "file", "name", "mark"), ("counts", "counts.tsv", "t", "H3K27ac")])
    assert cli(*command(fresh))["changes"] == ["t-B-vs-A 9 gained and 0 lost"]
    assert (fresh / "out/report.html").exists()


@needs_data
def test_reads_of_a_few_kilobases_are_said_to_be_too_few(cli, tmp_path):
    files = [
        (DATA / f"formats/crupr.{mark}.bam", "m", mark, DATA / "formats/crupr.Input.bam")
        for mark in ("H3K27ac", "H3K4me1")
    ]
    sheet = write(tmp_path / "sheet.tsv", [("file", "sample", "mark", "control"), *files])
    result = cli("pipeline", sheet, tmp_path / "out", "--genome", DATA / "reference/mm10.chrom.sizes")
    assert "too little to tell peaks from background" in result["left_out"]
    assert "too little to tell peaks from background" in (tmp_path / "out/report.html").read_text()


def test_it_takes_no_folder_of_other_results(cli, fresh):
    (fresh / "out/results").mkdir(parents=True)
    assert "name a new folder" in cli.fails(*command(fresh))
