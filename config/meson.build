install_data(
  'api-plans.yaml', 'default.yaml', 'edge.yaml', 'minimal.yaml', 'paid-api.yaml', 'logrotate.conf',
  install_dir: documents / 'config',
)
foreach terminator : ['caddy', 'envoy', 'haproxy', 'nginx', 'traefik']
  install_subdir(terminator, install_dir: documents / 'config')
endforeach
install_data('prometheus/alerts.yml', install_dir: documents / 'config/prometheus')
install_data('grafana/headgate.json', install_dir: documents / 'config/grafana')

install_data('systemd/sysusers.conf', rename: 'headgate.conf', install_dir: 'lib/sysusers.d')
configure_file(
  input: 'systemd/headgate.service.in',
  output: 'headgate.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
