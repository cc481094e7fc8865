"""The share of false discoveries when simulated data have an artefact that real data can have."""

from functools import partial

from tests.support.artefacts import (
    Simulator,
    count_false_discoveries,
    simulate_batch,
    simulate_renamed_donors,
    simulate_repeated_cohort,
    simulate_ties,
    simulate_unnamed_donors,
)


def main() -> None:
    simulators: dict[str, Simulator] = {
        "ties in mid-range": partial(simulate_ties, position="middle"),
        "ties at a ceiling": partial(simulate_ties, position="ceiling"),
        **{f"batch of {shift}": partial(simulate_batch, shift=shift) for shift in (2, 3, 5, 10)},
        "batch of 5, no module": partial(simulate_batch, shift=5, strength=0),
        "repeated cohort": partial(simulate_repeated_cohort, noise=0),
        "repeated cohort with noise": partial(simulate_repeated_cohort, noise=0.5),
        "donors renamed in each tissue": simulate_renamed_donors,
        **{
            f"unnamed donors, noise {noise}": partial(simulate_unnamed_donors, noise=noise)
            for noise in (1, 1.5, 2)
        },
    }
    for name, simulator in simulators.items():
        false_count, discovery_count = count_false_discoveries(simulator, range(100, 120))
        print(f"{name}: {false_count} of {discovery_count} discoveries are false", flush=True)


if __name__ == "__main__":
    main()
