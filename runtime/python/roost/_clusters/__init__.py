"""What local clusters and pools are built from: keywords, processes and folders."""
