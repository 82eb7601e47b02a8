"""Playing games forward with a network, for search and for analysis."""
