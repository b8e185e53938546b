"""Episodes in Minari's format: reading a data set, and recording one. It needs the extra `minari`."""
