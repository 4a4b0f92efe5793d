executable(
  'headgate-load',
  'main.cpp',
  cpp_args: '-fno-strict-aliasing',
  dependencies: [libdpdk, fmt],
)
