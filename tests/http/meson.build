test(
  'http',
  executable(
    'http_test',
    files(
      'body_test.cpp', 'lookup_test.cpp', 'pipeline_watch_test.cpp', 'proxy_protocol_test.cpp',
      'request_test.cpp', 'response_test.cpp',
    ),
    dependencies: [gtest, http_dep],
  ),
  suite: 'unit',
)

test(
  'http_nginx',
  executable('http_nginx_test', 'nginx_test.cpp', dependencies: [gtest, http_dep]),
  suite: 'service',
  timeout: 120,
)
