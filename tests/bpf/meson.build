test('bpf', executable('bpf_test', 'gate_test.cpp', dependencies: [gtest, bpf_dep]), suite: 'root')
