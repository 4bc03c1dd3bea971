"""Learn and predict on a Dask cluster. Dask does all of the scheduling and transport."""
