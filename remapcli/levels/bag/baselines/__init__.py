"""The baseline models of `remap compare`."""
