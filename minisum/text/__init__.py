"""Sentences, ROUGE and the oracle. Nothing here imports torch."""
