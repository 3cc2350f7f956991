"""Self-contained HTML pages: the training report and shaded summaries."""
