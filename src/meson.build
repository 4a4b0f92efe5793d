# In layer order: a part uses only parts in the rows above its own.
subdir('base')

subdir('net')
subdir('http')
subdir('tls')

subdir('limit')
subdir('config')

subdir('jwt')

subdir('flow')
subdir('policy')

subdir('engine')
subdir('decide')

subdir('bpf')
subdir('dpdk')
subdir('redis')
subdir('state')
subdir('replay')
subdir('import')

subdir('control')

subdir('main')
