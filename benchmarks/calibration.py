"""How many discoveries are true, with default options, where the truth is known."""

import itertools

import pandas as pd

from tests.support.calibration import BAIT_STRENGTHS, run_calibration_trial

SAMPLE_COUNTS = (50, 120, 400, 800)
CONFOUNDER_COUNTS = (0, 2, 5)


def main() -> None:
    settings = itertools.product(SAMPLE_COUNTS, CONFOUNDER_COUNTS, BAIT_STRENGTHS)
    table = pd.DataFrame(
        [run_calibration_trial(*setting, seed) for seed, setting in enumerate(settings)]
    )
    print(table.sort_values(["bait", "samples"]).round(3).to_string(index=False))
    fishable = table[table["fishable"]]
    strong = table[(table["bait"] == "strong") & (table["samples"] >= 120)]
    print(f"\n{len(fishable)} of {len(table)} simulations were fishable.")
    print(f"Mean false share at q <= 0.05 among them: {fishable['false_share'].mean():.3f}")
    print(f"False discoveries: {table['false_discoveries'].sum()} of {table['discoveries'].sum()}")
    print(f"Lowest recall with a strong bait and 120 samples or more: {strong['recall'].min():.2f}")


if __name__ == "__main__":
    main()
