project(
  'headgate',
  'cpp',
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0.0',
  default_options: [
    'cpp_std=c++20',
    'buildtype=release',
    'b_ndebug=if-release',
    'warning_level=2',
    # The libraries only go into programs. As shared-library code, GCC would inline less of them.
    'b_staticpic=false',
    'b_pie=true',
    # Each part is one translation unit. That lets the compiler inline across a part's files, and
    # parses the heavy library headers once. File-local names must be unique within a part.
    'unity=on',
    'unity_size=200',
  ],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  '-Wshadow',
  # A vector load of fields that were just stored one by one waits for the stores to finish.
  '-fno-tree-slp-vectorize',
  '-Wno-missing-field-initializers',
  '-DHEADGATE_VERSION="@0@"'.format(meson.project_version()),
  language: 'cpp',
)
if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
  # It warns of overlap in `"text" + std::string` where there is none (GCC bug 105651).
  add_project_arguments('-Wno-restrict', language: 'cpp')
endif

headers = include_directories('include')
threads = dependency('threads')
fmt = dependency('fmt', include_type: 'system')
spdlog = dependency('spdlog', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')

subdir('src')
subdir('tools')
subdir('nginx')

# Declared here so that the programs appear at the top of the build folder.
headgate = executable('headgate', headgate_sources, dependencies: headgate_needs, install: true)
headgatectl = executable(
  'headgatectl',
  headgatectl_sources,
  dependencies: headgatectl_needs,
  override_options: ['optimization=1'],
  install: true,
)
if nginx_module
  shared_module(
    'ngx_http_headgate_module',
    nginx_module_sources,
    name_prefix: '',
    include_directories: headers,
    c_args: nginx_module_arguments,
  )
endif

documents = get_option('datadir') / 'doc/headgate'
subdir('config')
subdir('docs')

if get_option('tests')
  subdir('tests')
endif
