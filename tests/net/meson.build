test(
  'net',
  executable('net_test', files('net_test.cpp', 'tunnel_test.cpp'), dependencies: [gtest, net_dep]),
  suite: 'unit',
)
