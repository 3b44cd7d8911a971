"""Measure a study's points on the workers of a Dask cluster."""
