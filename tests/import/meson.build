test(
  'import',
  executable('import_test', 'nginx_test.cpp', dependencies: [gtest, import_dep]),
  suite: 'unit',
)
