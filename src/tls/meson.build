tls_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('tls', files('client_hello.cpp', 'ja4.cpp'), dependencies: base_dep),
)
