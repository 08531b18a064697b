"""What futures need besides their class: callbacks, their clients, and Dask's collections."""
