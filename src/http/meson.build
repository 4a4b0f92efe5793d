http_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library(
    'http',
    files(
      'body.cpp', 'credentials.cpp', 'fields.cpp', 'forwarded.cpp', 'head_end.cpp',
      'pipeline_watch.cpp', 'proxy_protocol.cpp', 'request.cpp', 'request_builder.cpp',
      'response.cpp', 'route.cpp', 'scan_form.cpp', 'sent_values.cpp', 'target.cpp',
    ),
    dependencies: base_dep,
  ),
)
