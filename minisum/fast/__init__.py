"""Everything that depends on the hardware. It is applied to a model from outside, and plain PyTorch is the fallback."""
