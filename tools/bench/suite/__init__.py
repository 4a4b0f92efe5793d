"""The benchmark that tools/benchmark runs. `cases` says what it measures."""
