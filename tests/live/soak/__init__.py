"""Mixed real traffic through three hosts while things go wrong. tools/soak runs it."""
