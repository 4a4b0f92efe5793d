libdpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')

# Only this part sees DPDK's headers and compiler flags.
dpdk_dep = declare_dependency(
  dependencies: [engine_dep, fmt, spdlog, libdpdk.partial_dependency(link_args: true, links: true)],
  link_with: static_library(
    'dataplane',
    files(
      'checks.cpp', 'cpus.cpp', 'dataplane.cpp', 'device_port.cpp', 'eal.cpp', 'interface.cpp',
      'interface_claim.cpp', 'interface_port.cpp', 'packet_socket.cpp', 'pci_checks.cpp',
      'pci_device.cpp', 'pool.cpp',
      'port_checks.cpp', 'port_pair.cpp', 'sizes.cpp', 'steering.cpp',
      'unmap_guard.cpp', 'worker.cpp', 'worker_io.cpp', 'xdp_port.cpp',
    ),
    dependencies: [base_dep, engine_dep, fmt, spdlog, libdpdk],
  ),
)
