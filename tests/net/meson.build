test('net', executable('net_test', 'net_test.cpp', dependencies: [gtest, net_dep]), suite: 'unit')
