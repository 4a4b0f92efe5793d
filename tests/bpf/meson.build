test(
  'bpf',
  executable('bpf_test', files('balancers_test.cpp', 'gate_test.cpp'), dependencies: [gtest, bpf_dep]),
  suite: 'root',
)
