control_test = executable(
  'control_test',
  files(
    'controller_test.cpp',
    'decision_log_test.cpp',
    'probe_test.cpp',
    'protocol_test.cpp',
    'server_test.cpp',
    'view_test.cpp',
  ),
  include_directories: include_directories('../../src'),
  dependencies: [gtest, control_dep, ctl_dep],
  override_options: ['optimization=0'],
)
test('control', control_test, suite: ['unit', 'threads'], timeout: 120)
