"""Mixed real traffic through two appliances while things go wrong. tools/soak runs it."""
