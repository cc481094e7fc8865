import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

import distfish
from distfish.cli import main
from tests.support import assert_tables_equal


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_help_imports_neither_ray_nor_numerical_libraries():
    script = (
        "import sys, distfish, distfish.cli\n"
        "for command in distfish.cli.main.list_commands(None):\n"
        "    distfish.cli.main([command, '--help'], standalone_mode=False)\n"
        "sys.exit(' '.join({'ray', 'numba', 'numpy', 'pandas'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


def test_a_second_run_compiles_nothing(tissue_files, truth):
    distfish.probe(truth.tissues["tissue_1"], bait=truth.bait)
    script = (
        "import sys, distfish, numba.core.event\n"
        "with numba.core.event.install_recorder('numba:compile') as compiles:\n"
        "    distfish.fish(sys.argv[1], bait=sys.argv[2], rounds=2, clusters=3, stability=True,\n"
        "                  stability_rounds=1, correlation='pearson')\n"
        "sys.exit(len(compiles.buffer))"
    )
    subprocess.run([sys.executable, "-c", script, *tissue_files], check=True)


def test_fish_prints_the_top_genes_and_stores_the_same_results_as_the_api(
    tissue_files, truth, tmp_path
):
    result = invoke_cli(
        "fish",
        tissue_files[0],
        "--bait",
        tissue_files[1],
        "--out",
        tmp_path,
        "--rounds",
        20,
        "--factors",
        3,
    )
    expected = distfish.fish(tissue_files[0], bait=truth.bait, rounds=20, factors=3)
    assert result.exit_code == 0
    assert expected.cfr["gene"][0] in result.stdout
    assert_tables_equal(distfish.open_results(tmp_path), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.tsv"], "absent.tsv"),
        (["--rounds", "0"], "--rounds must be greater than or equal to 1; got '0'"),
        (["--rounds", "2000000"], "less than or equal to 1000000"),
        (["--factors", "many"], "--factors must be 'auto', or a valid integer"),
        (["--cutoff", "nan"], "--cutoff must be a finite number"),
        (["--min-samples", "500"], "It has 120 samples"),
        (["--engine", "threads", "--address", "auto"], "leave out --engine=threads"),
        (["--bait", "absent.gmt"], "There is no file 'absent.gmt'"),
    ],
)
def test_invalid_arguments_fail_with_a_short_message_before_any_output(
    tissue_files, tmp_path, arguments, message
):
    result = invoke_cli(
        "sweep", tissue_files[0], "--bait", tissue_files[1], "--out", tmp_path / "out", *arguments
    )
    assert result.exit_code == 1
    assert message in result.stderr
    assert len(result.stderr) < 400
    assert not (tmp_path / "out").exists()


def test_an_unmatched_bait_error_shows_bait_and_matrix_ids(tissue_files, tmp_path):
    result = invoke_cli("sweep", tissue_files[0], "--bait", "cholesterol", "--out", tmp_path)
    assert result.exit_code == 1
    assert "CYP51A1" in result.stderr
    assert "G0001" in result.stderr


def test_a_failed_tissue_sets_the_exit_status(tissue_files, tmp_path):
    inputs = shutil.copytree(tissue_files[0], tmp_path / "inputs")
    (inputs / "broken.tsv.gz").write_text("not gzip")
    result = invoke_cli(
        "fish", inputs, "--bait", tissue_files[1], "--out", tmp_path / "out", "--rounds", 5
    )
    assert result.exit_code == 1
    assert "2 fished" in result.stdout


def test_a_sweep_file_is_validated_and_overridden_by_flags(tissue_files, tmp_path):
    sweep_path = tmp_path / "sweep.toml"
    text = f"matrix = ['{tissue_files[0]}']\nbait = '{tissue_files[1]}'\nout = '{tmp_path}/out'\n"
    sweep_path.write_text(text + "rounds = 7\nseed = 3\nengine = 'threads'\n")
    assert invoke_cli("sweep", "--config", sweep_path, "--seed", 4).exit_code == 0
    parameters = distfish.open_results(tmp_path / "out").run["parameters"]
    assert (parameters["rounds"], parameters["seed"]) == (7, 4)
    sweep_path.write_text(text + "ruonds = 7\n")
    assert (
        "Unknown option 'ruonds'. Did you mean 'rounds'?"
        in invoke_cli("sweep", "--config", sweep_path).stderr
    )


def test_a_dry_run_counts_the_work_and_writes_nothing(tissue_files, tmp_path):
    result = invoke_cli(
        "sweep", tissue_files[0], "--bait", tissue_files[1], "--out", tmp_path / "out", "--dry-run"
    )
    assert f"{4 * 30 * 1000:,} sub-pools" in result.stdout  # Three tissues, and their pool.
    assert "silent_3" in result.stdout
    assert not (tmp_path / "out").exists()
