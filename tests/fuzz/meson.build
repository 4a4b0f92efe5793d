engine_harness = declare_dependency(
  sources: files('support/reused_tables.cpp'),
  link_args: ['-Wl,--wrap=_ZN8headgate4base9map_tableEmNS0_6PagingE',
              '-Wl,--wrap=_ZN8headgate4base11unmap_tableEPvm'],
)

# NAME.cpp is the target fuzz_NAME, and seeds/NAME holds its first inputs.
fuzzers = {
  'engine': [engine_dep, config_dep, engine_harness],
  'access_log': replay_dep,
  'client_hello': tls_dep,
  'config': config_dep,
  'nginx': import_dep,
  'proxy_header': http_dep,
  'request': http_dep,
  'response': http_dep,
  'decide_http': [decide_dep, config_dep, decide_headers],
  'decide_module': [decide_dep, config_dep, decide_headers],
  'decide_spoe': [decide_dep, config_dep, decide_headers],
  'token': jwt_dep,
  'token_keys': jwt_dep,
  'control': control_dep,
}

# The engine's target only builds frames, so its own coverage is not worth recording.
foreach name, parts : fuzzers
  executable('fuzz_' + name, name + '.cpp', dependencies: [parts], link_args: '-fsanitize=fuzzer',
             cpp_args: name == 'engine' ? ['-fno-sanitize=fuzzer-no-link'] : [],
             include_directories: include_directories('..'))
endforeach
