test('engine', executable(
  'engine_test',
  files(
    'balancer_test.cpp', 'counts_test.cpp', 'full_tables_test.cpp', 'pick_up_test.cpp',
    'pressure_test.cpp', 'reading_test.cpp', 'refusal_test.cpp', 'restart_test.cpp',
    'simulation_test.cpp', 'splice_test.cpp',
  ),
  dependencies: [gtest, engine_dep, config_dep, fmt],
), suite: 'unit', timeout: 300)

test('disruption', executable(
  'disruption_test',
  'disruption_test.cpp',
  dependencies: [gtest, engine_dep, config_dep, fmt],
), suite: 'unit', timeout: 300)
