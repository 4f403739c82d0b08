"""Batches on a farm: the same analyse, render and join tasks, for Dask or for Open Job Description."""
