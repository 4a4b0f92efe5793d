limit_test = executable(
  'limit_test',
  files(
    'algorithm_test.cpp',
    'fleet_test.cpp',
    'host_test.cpp',
    'notice_test.cpp',
    'simulation_test.cpp',
  ),
  dependencies: [gtest, limit_dep],
)
test('limit', limit_test, args: '--gtest_filter=-Threads.*:Simulation.*', suite: 'unit')
test('limit-threads', limit_test, args: '--gtest_filter=Threads.*', suite: ['unit', 'threads'])
test('limit-fleets', limit_test, args: '--gtest_filter=Simulation.*', suite: 'model', timeout: 120)

executable('fleet_figures', 'fleet_figures.cpp', dependencies: limit_dep, build_by_default: false)
