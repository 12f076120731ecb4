"""The Parquet database: building it, opening it, and the sums that reports ask of it."""
