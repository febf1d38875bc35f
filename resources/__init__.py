"""Data files that ship in the wheel as remapcli.resources."""
