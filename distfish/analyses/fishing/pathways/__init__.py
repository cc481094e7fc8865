"""Tables that compare the bait sets of one fishing run."""
