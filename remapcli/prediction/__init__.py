"""The parts of prediction that both levels share."""
