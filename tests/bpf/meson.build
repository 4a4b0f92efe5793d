test('bpf', executable('bpf_test', 'gate_test.cpp', dependencies: [gtest, bpf_dep]), suite: 'root')

executable('xdp_drop_cost', 'xdp_drop_cost.cpp', dependencies: bpf_dep)
