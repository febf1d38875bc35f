"""Stage planning and execution."""
