"""Code that several analyses share: the consensus, the coherence test and score tables."""
