"""The stages that build the bag level's dataset."""
