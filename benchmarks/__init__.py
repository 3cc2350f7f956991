"""minisum beside its peers, every side in one run. See docs/performance.md."""

import os

import minisum.fast  # noqa: F401  (turns on huge pages, which the peers should have too)

os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
