"""Settings, relations, errors and utilities that every other package uses."""
