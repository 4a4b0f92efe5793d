test('engine', executable(
  'engine_test',
  files(
    'counts_test.cpp', 'full_tables_test.cpp', 'pressure_test.cpp', 'reading_test.cpp',
    'refusal_test.cpp', 'simulation_test.cpp', 'splice_test.cpp',
  ),
  dependencies: [gtest, engine_dep, config_dep, fmt],
), suite: 'unit', timeout: 300)
