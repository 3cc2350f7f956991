"""Published weights and our own checkpoints: finding, reading and writing them."""
