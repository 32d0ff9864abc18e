"""From files to datasets: names, bounds, binning and strand pooling."""
