test(
  'state',
  executable('state_test', 'state_directory_test.cpp', dependencies: [gtest, state_dep, config_dep]),
  suite: ['unit', 'threads'],
)
