"""The error rates of fishing in a simulated tissue, where the truth is known."""

from typing import Any

import distfish

BAIT_STRENGTHS = {"strong": 0.75, "moderate": 0.55, "weak": 0.4, "no module": None}


def run_calibration_trial(
    sample_count: int, confounder_count: int, bait_kind: str, seed: int, **options: Any
) -> dict[str, Any]:
    """Fish one simulated tissue, and return its error rates. `bait_kind` is in `BAIT_STRENGTHS`."""
    truth = distfish.simulate(
        tissues=1,
        silent=int(BAIT_STRENGTHS[bait_kind] is None),
        samples=sample_count,
        confounders=confounder_count,
        strength=BAIT_STRENGTHS[bait_kind] or 0.75,
        seed=seed,
    )
    results = distfish.fish(truth.tissues, bait=truth.bait, progress=False, **options)
    status, cfr = results.tissues.iloc[0], results.cfr
    is_planted = cfr["gene"].isin(truth.planted if BAIT_STRENGTHS[bait_kind] else [])
    is_significant = cfr["q_value"] <= 0.05
    is_discovery = cfr["discovery"].astype(bool)
    return {
        "bait": bait_kind,
        "samples": sample_count,
        "confounders": confounder_count,
        "factors": status["factors"],
        "jaccard": status["jaccard"],
        "fishable": status["fishable"],
        "significant": is_significant.sum(),
        "false_share": (is_significant & ~is_planted).sum() / max(1, is_significant.sum()),
        "discoveries": is_discovery.sum(),
        "false_discoveries": (is_discovery & ~is_planted).sum(),
        "recall": (is_discovery & is_planted).sum() / len(truth.planted),
    }
