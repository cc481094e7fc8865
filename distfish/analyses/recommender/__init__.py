"""The Gene Recommender (Owen et al. 2003).

This package uses the paper's terms. A *query* is a bait set, and an *experiment* is a sample. Y is
the normalised expression, Ȳ_Q the query's mean in an experiment, Z_E an experiment's score, S_G a
gene's score and Z_G its z-score. An *outsider* is a non-query gene that scores above the query's
median.
"""

PAPER = (
    "Owen AB et al. (2003). A gene recommender algorithm to identify coexpressed genes in "
    "C. elegans. Genome Research 13:1828–1837."
)
MAX_CONTROL_HOLDOUTS = 5
"""The maximum number of leave-one-out searches per random query, which bounds its cost."""
