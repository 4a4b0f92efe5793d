test(
  'import',
  executable(
    'import_test',
    files('keys_test.cpp', 'nginx_test.cpp', 'redirects_test.cpp', 'settings_test.cpp'),
    dependencies: [gtest, import_dep],
  ),
  suite: 'unit',
)
