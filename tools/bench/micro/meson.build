# One file for each stage of the worker's path.
microbench_sources = files('buckets.cpp', 'engine_bench.cpp', 'policy.cpp', 'scan.cpp')
microbench_needs = [limit_dep, engine_dep, policy_dep, http_dep]

executable(
  'headgate-microbench',
  microbench_sources + files('main.cpp'),
  dependencies: microbench_needs + dependency('benchmark', include_type: 'system'),
)
