decide_dep = declare_dependency(
  dependencies: [policy_dep, threads],
  link_with: static_library(
    'decide',
    files(
      'broker.cpp', 'event_loop.cpp', 'haproxy_requests.cpp', 'http_call.cpp', 'http_session.cpp',
      'module_session.cpp', 'rendered_verdict.cpp', 'service.cpp', 'session.cpp',
      'spoe_session.cpp', 'spop.cpp',
    ),
    dependencies: [policy_dep, threads],
  ),
)
