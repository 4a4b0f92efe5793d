gtest = [
  dependency('gtest_main', include_type: 'system'),
  dependency('gmock', include_type: 'system'),
  # Optimising the tests' own code takes longer than it saves them. The parts stay optimised.
  declare_dependency(include_directories: include_directories('.'), compile_args: '-O0'),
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
