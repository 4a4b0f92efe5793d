nginx_source = '/usr/share/nginx/src'
nginx_module = get_option('nginx_module').require(
  import('fs').exists(nginx_source / 'conf_flags'),
  error_message: 'the nginx module needs the package nginx-dev',
).disable_auto_if(get_option('b_sanitize') != 'none').allowed()  # nginx could not load that one.

if nginx_module
  add_languages('c', native: false)
  nginx_module_sources = files('exports.c', 'link.c', 'messages.c', 'module.c') + custom_target(
    'nginx-headers',
    input: nginx_source / 'conf_flags',
    output: ['ngx_auto_config.h', 'ngx_auto_headers.h'],
    command: [files('configure-headers'), nginx_source, '@OUTDIR@'],
  )
  nginx_module_arguments = ['-Wno-missing-field-initializers']
  foreach folder : ['core', 'event', 'event/modules', 'event/quic', 'os/unix', 'http', 'http/modules',
                    'http/v2', 'http/v3']
    nginx_module_arguments += '-isystem' + nginx_source / 'src' / folder
  endforeach
endif
