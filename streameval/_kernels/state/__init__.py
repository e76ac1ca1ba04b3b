"""Exact sums, histograms, and what each task and a comparison keep of their rows."""
