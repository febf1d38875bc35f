"""Delimited text, Excel and Parquet tables, read by column name."""
