# NAME.cpp is the target fuzz_NAME, and seeds/NAME holds its first inputs.
fuzzers = {
  'engine': [engine_dep, config_dep],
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

foreach name, parts : fuzzers
  executable('fuzz_' + name, name + '.cpp', dependencies: [parts], link_args: '-fsanitize=fuzzer',
             include_directories: include_directories('..'))
endforeach
