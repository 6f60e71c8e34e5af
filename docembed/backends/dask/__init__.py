"""Training and inference on a Dask cluster. Only this package needs the `dask` extra."""
