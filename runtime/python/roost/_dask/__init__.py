"""What a client does for Dask's collections: runs their graphs, and sets Dask up for that."""
