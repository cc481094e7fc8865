"""No option drops a repeated value."""

import click
import pytest
from click.testing import CliRunner

import distfish
from distfish.cli import main

CONTEXT = click.Context(main)


@pytest.mark.parametrize("name", main.list_commands(CONTEXT))
def test_two_values_of_a_single_valued_option_are_rejected(name, monkeypatch):
    command, invoked = main.get_command(CONTEXT, name), []
    monkeypatch.setattr(click.Command, "invoke", lambda _, context: invoked.append(context.params))
    positional = ["input"] if name != "demo" else []
    required = {p.opts[0] for p in command.params if isinstance(p, click.Option) and p.required}
    for option in command.params:
        if not isinstance(option, click.Option) or (option.is_flag and not option.secondary_opts):
            continue
        flag = option.opts[0]
        repeated = [flag, *option.secondary_opts] if option.is_flag else [flag, "1", f"{flag}=2"]
        others = [f"{other}=0" for other in required - {flag}]
        result = CliRunner().invoke(main, [name, *positional, *others, *repeated])
        if option.multiple:
            assert invoked[-1][option.name] == ("1", "2")
        else:
            assert result.exit_code == 2, flag
            assert flag in result.stderr.partition("Error:")[2]
    assert (
        CliRunner().invoke(main, [name, *positional, *(f"{f}=0" for f in required)]).exit_code == 0
    )


def test_the_same_value_twice_is_accepted(tissue_files):
    result = CliRunner().invoke(main, f"inspect {tissue_files[0]} --min-samples 5 --min-samples=5")
    assert result.exit_code == 0


def test_a_sweep_file_cannot_spell_a_key_both_ways(tmp_path):
    path = tmp_path / "sweep.toml"
    path.write_text("min-samples = 30\nmin_samples = 40\n")
    with pytest.raises(distfish.InputError, match=r"min_samples .* 30 and 40"):
        distfish.read_sweep_file(path)
