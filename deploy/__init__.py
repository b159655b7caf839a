"""Dask workers for a campaign. Each launcher is a context manager that gives a connected client."""
