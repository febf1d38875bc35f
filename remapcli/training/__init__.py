"""The training loop, checkpoints and distributed training."""
