"""Text summarization from scratch in PyTorch."""
