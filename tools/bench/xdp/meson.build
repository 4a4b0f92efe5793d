executable(
  'xdp_drop_cost',
  'xdp_drop_cost.cpp',
  include_directories: include_directories('../../../tests/bpf'),
  dependencies: bpf_dep,
)
