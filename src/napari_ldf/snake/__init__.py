"""The one-click engine: the MGRF stochastic snake."""
