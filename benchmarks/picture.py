"""Draw the README's picture, docs/demo.png, from simulated tissues."""

from pathlib import Path

from matplotlib.figure import Figure

import distfish


def main() -> None:
    truth = distfish.simulate(tissues=6, silent=2, samples=(120, 200, 300, 150))
    results = distfish.fish(truth.tissues, bait=truth.bait)
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    panels = {
        distfish.plot.fishability: "In which tissues is the bait fishable?",
        distfish.plot.embedding: "There, it clusters apart from random genes",
        distfish.plot.cfr_histogram: "A few genes join it in every round",
    }
    for ax, (plot, title) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        plot(results, ax=ax).set_title(title, fontsize=10)
    figure.savefig(Path(__file__).parents[1] / "docs/demo.png", dpi=130)


if __name__ == "__main__":
    main()
