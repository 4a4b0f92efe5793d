net_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library(
    'net',
    files(
      'checksum.cpp', 'edit.cpp', 'envelope.cpp', 'forge.cpp', 'icmp.cpp', 'packet.cpp', 'steer.cpp',
      'tcp_options.cpp', 'tunnel.cpp',
    ),
    dependencies: base_dep,
  ),
)
