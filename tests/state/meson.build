test(
  'state',
  executable('state_test', 'store_test.cpp', dependencies: [gtest, state_dep, config_dep]),
  suite: ['unit', 'threads'],
)
