"""The manual states where distfish deviates from the published methods."""

from pathlib import Path

import pytest

import distfish


@pytest.mark.parametrize(
    ("page", "expected_text"),
    [
        ("docs/explanation/fishing.md", "--cutoff 0.9"),
        ("docs/explanation/ranking.md", "sample variance"),
        ("docs/explanation/benchmarks.md", "extrapolated"),
    ],
)
def test_the_manual_states_each_deviation(page, expected_text):
    assert expected_text in (Path(distfish.__file__).parent.parent / page).read_text()
