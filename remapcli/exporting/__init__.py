"""Output formats: edge files and the HTML report."""
