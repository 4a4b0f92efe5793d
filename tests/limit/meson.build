limit_test = executable(
  'limit_test',
  files(
    'algorithm_test.cpp',
    'borrow_test.cpp',
    'fleet_test.cpp',
    'limiter_test.cpp',
    'list_test.cpp',
    'notice_test.cpp',
    'quiet_test.cpp',
    'simulation_test.cpp',
    'snapshot_test.cpp',
  ),
  include_directories: include_directories('../../src/limit'),
  dependencies: [gtest, limit_dep],
)
test('limit', limit_test, args: '--gtest_filter=-Threads.*:Simulation.*', suite: 'unit')
test('limit-threads', limit_test, args: '--gtest_filter=Threads.*', suite: ['unit', 'threads'])
test('limit-fleets', limit_test, args: '--gtest_filter=Simulation.*', suite: 'model', timeout: 120)

executable('fleet_figures', 'fleet_figures.cpp', dependencies: limit_dep, build_by_default: false)
