import json
import subprocess
import sys

import pytest
from helpers import one, rows, write

import enhdb
from enhdb import verbs
from enhdb.options import bind


@pytest.fixture
def bed(tmp_path):
    return write(tmp_path / "a.bed", [("chr1", 10, 20)])


@pytest.mark.parametrize(
    "name",
    [
        "1e5",
        "001",
        "1_2",
        "1.10",
        "297e7814231",
        "None",
        "True",
        "-x",
        "[a]",
        'o\'neil "é" *',
        "x'); DROP VIEW peaks; --",
        "..",
        "$x",
    ],
)
def test_names_stay_as_typed(cli, db, bed, name):
    cli("ingest", "peaks", db.path, bed, "--sample", name, f"--target={name}")
    assert rows(db, "SELECT sample, target FROM peaks") == [(name, name)]
    assert one(db, "SELECT dataset FROM datasets") == f"peaks/{name}/{name}"


@pytest.mark.parametrize("name", ["../up", "a,b", "", "a\nb", "x" * 101])
def test_unusable_names_are_refused(cli, db, bed, name):
    assert "cannot be used" in cli.fails("ingest", "peaks", db.path, bed, "--sample", name, "--target", "t")


@pytest.mark.parametrize("text", ["H3K27ac,H2A.Z", "H1-hESC,IMR90", "1,2,X", "01"])
def test_lists_and_numbers_convert_by_declared_type(db, text):
    _, named = bind(verbs.load("train chroma"), [db.path], {"sample": "s", "name": "n", "marks": text, "window": "1e4"})
    assert named["marks"] == text.split(",") and named["window"] == 10_000


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--replce"], "did you mean --replace"),
        (["extra"], "too many arguments"),
        (["--fdr", "abc"], "must be a number"),
        (["--role"], "needs a value"),
        (["--sample", "x"], "twice"),
        (["--min-mapq", "1.5"], "whole number"),
    ],
)
def test_mistakes_are_refused_before_any_work(cli, db, bed, extra, message):
    assert message in cli.fails("ingest", "peaks", db.path, bed, "--sample", "s", "--target", "t", *extra)
    assert db.ls().is_empty()


def test_a_switch_may_come_before_an_argument(cli, db, bed):
    assert cli("ingest", "peaks", "--replace", db.path, bed, "--sample", "s", "--target", "t")["rows"] == 1


def test_unknown_commands_and_missing_things(cli, db, tmp_path):
    assert "enhdb predict" in cli.fails("predcit")
    assert "ingest signal" in cli.fails("ingest", "signals")
    assert "--mark is required" in cli.fails("ingest", "signal", db.path, "x", "--sample", "s")
    assert "no such file" in cli.fails("ingest", "signal", db.path, "x", "--sample", "s", "--mark", "m")
    assert "not an enhdb store" in cli.fails("ls", tmp_path)


@pytest.mark.parametrize("command", verbs.VERBS)
def test_every_command_has_help_and_a_python_verb(cli, command):
    assert cli.text(*command.split(), "--help").startswith(f"Usage: enhdb {command} ")
    assert command in cli.text("--help")
    assert command.replace(" ", "_") in {*vars(enhdb.Database), *enhdb.__all__}


def test_sql_formats(cli, db, tmp_path):
    query = "-- a comment\nSELECT 186000000 AS n, '=1+1' AS name, '-' AS strand, 0.5::DOUBLE AS x, NULL AS none"
    assert (
        cli.text("sql", db.path, query, "--format", "tsv") == "n\tname\tstrand\tx\tnone\n186000000\t'=1+1\t-\t0.5\t\n"
    )
    assert json.loads(cli.text("sql", db.path, write(tmp_path / "q.sql", query), "--format", "json")) == [
        {"n": 186000000, "name": "=1+1", "strand": "-", "x": 0.5, "none": None}
    ]
    assert cli.text("sql", db.path, "FROM chroms WHERE false", "--format", "csv") == "chrom,length,chrom_number\n"
    assert cli("sql", db.path, "SELECT $x AS x", "--params", "x=it's") == [{"x": "it's"}]
    assert len(cli("sql", db.path, "FROM range(25000)")) == 25_000


def test_sql_explains_the_reserved_word(cli, db):
    assert 'as "end"' in cli.fails("sql", db.path, "SELECT start, end FROM peaks")


def test_light_commands_do_not_load_the_heavy_libraries(db):
    script = (
        f"import sys; from enhdb.cli.main import main; main(['--help']); main(['sql', {str(db.path)!r}, "
        f"'select 1']); main(['ls', {str(db.path)!r}]); "
    )
    subprocess.run(
        [sys.executable, "-c", script + "assert not {'sklearn', 'numba', 'scipy'} & set(sys.modules)"],
        check=True,
        capture_output=True,
    )


def test_a_second_control_is_not_taken_for_a_replicate_nor_an_empty_list_for_none(cli, db, bed):
    assert "control or a replicate" in cli.fails(
        "ingest", "signal", db.path, bed, "--sample", "s", "--mark", "m", "--control", bed, bed
    )
    assert "--holdout is empty" in cli.fails("train", "boost", db.path, "--sample", "s", "--name", "m", "--holdout", "")


def test_params_take_a_dict_and_never_default_to_empty(cli, db):
    assert db.sql("SELECT $a", params={"a": "x,y"}).fetchall() == [("x,y",)]
    assert "a=VALUE" in cli.fails("sql", db.path, "SELECT $a", "--params", "a")


def test_json_keeps_columns_that_share_a_name(cli, db):
    assert cli("sql", db.path, "SELECT 1 AS a, 2 AS a, 3 AS a_1") == [{"a": 1, "a_2": 2, "a_1": 3}]
