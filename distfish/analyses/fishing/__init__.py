"""GeneFishing: the kernel, the rounds, the probe, and the tests of significance and stability."""

PAPER = (
    "Liu K et al. (2019). GeneFishing to reconstruct context specific portraits of biological "
    "processes. PNAS 116:18943–18950."
)
