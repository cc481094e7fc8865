"""An error message names an option in the syntax of the interface that was used."""

import pytest
from click.testing import CliRunner

import distfish
from distfish.cli import main


def test_errors_name_arguments_in_python_and_flags_on_the_command_line(tissue_files):
    with pytest.raises(distfish.InputError, match="`min_samples` is 500"):
        distfish.probe(tissue_files[0], bait=tissue_files[1], min_samples=500)
    arguments = ["probe", str(tissue_files[0]), "--bait", tissue_files[1], "--min-samples", "500"]
    assert "--min-samples is 500" in CliRunner().invoke(main, arguments).stderr
