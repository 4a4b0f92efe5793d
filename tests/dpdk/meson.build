test(
  'dpdk',
  executable(
    'dpdk_test',
    files(
      'checksum_verdict_test.cpp', 'link_relay_test.cpp', 'pacing_test.cpp', 'pci_checks_test.cpp',
      'queue_plan_test.cpp', 'sizes_test.cpp', 'steering_test.cpp',
    ),
    include_directories: include_directories('../../src'),
    dependencies: [gtest, dpdk_dep, libdpdk],
  ),
  suite: 'unit',
)
