"""Write and open the report of 50 bait sets in 54 tissues.

Each pair's tables are a copy of one real pair's: the cholesterol bait in liver, or in the pool of
six tissues. Every copy has its genes shuffled, so that no two lists compress alike, and every pair
is fishable, which gives the largest possible report.
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import distfish
from benchmarks.harness import DISTFISH, run_command, time_call
from distfish.analyses.fishing.analysis import FISH
from distfish.analyses.fishing.pathways.overview import load_overview
from distfish.core.schemas import OVERALL
from distfish.store.directory import StorageDirectory
from distfish.store.run import open_run
from tests.support import browsers
from tests.support.controls import get_data_directory

_PAIR_TABLES = ("tissues", "cfr", "bait", "bait_correlations", "embedding")
_POOL_TABLES = ("bait_sets", "pooled", "pooled_bait", "pooled_support", "pooled_weights")


def write_run(out: str, bait_sets: list[str], tissues: list[str]) -> None:
    """Store a run of `bait_sets` in `tissues` at `out`, from copies of one real run's tables."""
    template = distfish.fish(
        get_data_directory() / "tissues", bait="cholesterol", permutations=4, progress=False
    )
    generator = np.random.default_rng(0)

    def read_tables(names: tuple[str, ...], tissue: str) -> dict[str, pd.DataFrame]:
        frames = {name: template.source.read(name).drop(columns="bait_set") for name in names}
        for name, rows in frames.items():
            if "tissue" in rows:
                is_selected = rows["tissue"] == (
                    tissue if tissue in set(rows["tissue"]) else "liver"
                )
                frames[name] = rows[is_selected].drop(columns="tissue").reset_index(drop=True)
        return frames

    def shuffle_genes(rows: pd.DataFrame) -> pd.DataFrame:
        order = generator.permutation(len(rows))
        return rows.assign(**{name: rows[name].array[order] for name in ("gene", "symbol")})

    def copy_to_tissues(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([rows.assign(tissue=name) for name in tissues], ignore_index=True)

    pair, pool = read_tables(_PAIR_TABLES, "liver"), read_tables(_POOL_TABLES, OVERALL)
    manifest = template.run | {
        "tissues": dict.fromkeys(tissues, ""),
        "bait_sets": dict.fromkeys(bait_sets, template.run["bait_sets"]["cholesterol"]),
    }
    with open_run(StorageDirectory(out), manifest, FISH.tables) as writer:
        for tissue in tissues:
            for bait_set in bait_sets:
                points = pair["embedding"]
                points = points.assign(x=points["x"] * generator.normal(1, 0.1, len(points)))
                points = points.assign(y=points["y"] * generator.normal(1, 0.1, len(points)))
                tables = pair | {"cfr": shuffle_genes(pair["cfr"]), "embedding": points}
                writer.commit("pairs", {(bait_set, tissue): tables})
        writer.flush()
        for bait_set in bait_sets:
            genes, support = shuffle_genes(pool["pooled"]), pool["pooled_support"]
            discoveries = genes.loc[genes["discovery"], ["gene", "symbol"]].head(len(support))
            support = support.head(len(discoveries)).assign(**discoveries.reset_index(drop=True))
            overrides = {
                "bait_sets": pool["bait_sets"].assign(tissues=len(tissues)),
                "pooled": genes,
                "pooled_support": copy_to_tissues(support),
                "pooled_weights": copy_to_tissues(pool["pooled_weights"]),
            }
            writer.commit("overall", {(bait_set, "all"): pool | overrides})
    reader = distfish.open_results(out).source
    rows = load_overview(reader)
    with reader.derive_tables("overview", {}) as sink:
        sink({(OVERALL, OVERALL): {"overview": rows}})


def time_views(page: Path, browser_name: str, bait_set: str) -> dict[str, float]:
    """Return the seconds that the browser takes to render each of three views of `page`."""
    views = {
        "opening": "",
        "a bait set": f"#set={bait_set}",
        "one gene in all bait sets": "#view=genes&genes=PCSK9",
    }
    with browsers.start_browser(browser_name, page.parent) as browser:

        def show_view(view: str) -> None:
            browser.get(page.as_uri() + view)
            browsers.wait_until_rendered(browser)

        browser.get("about:blank")
        return {title: time_call(partial(show_view, view)) for title, view in views.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bait-sets", type=int, default=50)
    parser.add_argument("--tissues", type=int, default=54)
    parser.add_argument("--out", help="The directory in which to store the run, or to reuse it.")
    arguments = parser.parse_args()
    bait_sets = [f"set_{n}" for n in range(arguments.bait_sets)]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(arguments.out or scratch).resolve()
        if not (out / "_run.json").exists():
            write_run(str(out), bait_sets, [f"tissue_{n}" for n in range(arguments.tissues)])
        start_times = os.times()
        cost = run_command(*DISTFISH, "report", out)
        end_times = os.times()
        page = out / "report.html"
        print(
            f"distfish report, {arguments.bait_sets} bait sets in {arguments.tissues} tissues: "
            f"{cost.seconds:.1f} s ({sum(end_times[2:4]) - sum(start_times[2:4]):.1f} CPU "
            f"seconds), {cost.gigabytes:.2f} GB of memory, a page of "
            f"{page.stat().st_size / 1e6:.1f} MB"
        )
        names = filter(browsers.is_installed, browsers.PROGRAMS)
        print("Seconds in a browser:")
        print(
            pd.DataFrame({n: time_views(page, n, bait_sets[-1]) for n in names})
            .round(2)
            .to_string()
        )


if __name__ == "__main__":
    main()
