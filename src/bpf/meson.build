libbpf = dependency('libbpf', version: '>=1.0', include_type: 'system')
clang = find_program('clang', 'clang-19', 'clang-18', 'clang-17', 'clang-16', 'clang-15', 'clang-14')

# The BPF target has no asm/ headers of its own; Debian keeps the host's under its multiarch name.
multiarch = host_machine.cpu_family() + '-linux-gnu'
bpf_objects = []
foreach program : ['bypass', 'filter', 'placeholder']
  bpf_objects += custom_target(
    program + '.bpf.o',
    input: 'programs' / program + '.bpf.c',
    output: program + '.bpf.o',
    depend_files: ['programs/maps.h', 'programs/source.h'],
    command: [
      clang, '-target', 'bpf', '-O2', '-g', '-Wall', '-fdebug-compilation-dir=.',
      '-idirafter', '/usr/include' / multiarch,
      '-idirafter', libbpf.get_variable(pkgconfig: 'includedir'),
      '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
endforeach
bpf_images = custom_target(
  'bpf-images',
  input: bpf_objects,
  output: 'images.cpp',
  command: [find_program('python3'), files('embed.py'), '@OUTPUT@', '@INPUT@'],
)

bpf_needs = [base_dep, fmt, libbpf, dependency('libmnl', include_type: 'system')]
bpf_dep = declare_dependency(
  dependencies: bpf_needs,
  link_with: static_library(
    'hooks',
    files('hooks.cpp', 'program.cpp', 'tc_filters.cpp', 'xdp_filter.cpp', 'xdp_link.cpp'),
    bpf_images,
    dependencies: bpf_needs,
  ),
)
