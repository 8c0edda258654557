"""One account of each operator, which rules, the analysis, runs and rewrites share."""
