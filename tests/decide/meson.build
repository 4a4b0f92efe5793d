decide_headers = declare_dependency(include_directories: include_directories('../../src/decide'))
test('decide', executable(
  'decide_test',
  files('http_test.cpp', 'module_test.cpp', 'service_test.cpp', 'spoe_test.cpp'),
  dependencies: [gtest, decide_dep, decide_headers, config_dep],
), suite: ['unit', 'threads'], timeout: 120)
