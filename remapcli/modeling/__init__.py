"""Model components that both levels use."""
