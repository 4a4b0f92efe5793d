test('flow', executable('flow_test', 'flow_test.cpp', dependencies: [gtest, flow_dep]), suite: 'unit')
