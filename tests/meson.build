gtest = [
  dependency('gtest_main', include_type: 'system'),
  dependency('gmock', include_type: 'system'),
  declare_dependency(include_directories: include_directories('.')),
]

foreach part : [
  'base', 'net', 'http', 'tls', 'limit', 'config', 'jwt', 'flow', 'policy', 'engine', 'decide', 'bpf', 'dpdk',
  'redis', 'state', 'replay', 'import', 'control',
]
  subdir(part)
endforeach

if get_option('fuzzers')
  subdir('fuzz')
endif
