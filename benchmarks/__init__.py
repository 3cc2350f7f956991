"""minisum beside its peers, every side in one run. See docs/performance.md."""
