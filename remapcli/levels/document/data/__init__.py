"""The stages that build the document level's dataset."""
