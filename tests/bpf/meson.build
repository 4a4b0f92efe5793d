test(
  'bpf',
  executable('bpf_test', files('balancers_test.cpp', 'xdp_filter_test.cpp'), dependencies: [gtest, bpf_dep]),
  suite: 'root',
)
