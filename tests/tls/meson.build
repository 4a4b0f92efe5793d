test(
  'tls',
  executable('tls_test', 'client_hello_test.cpp', dependencies: [gtest, tls_dep]),
  suite: 'unit',
)
