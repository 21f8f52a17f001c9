"""Stage 3: turns the evidence for each segment into the probability that it is the same footage."""
