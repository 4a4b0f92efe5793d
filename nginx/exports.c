// What load_module looks up. nginx's own build, which reads ./config, writes this file itself.
#include <ngx_config.h>
#include <ngx_core.h>

extern ngx_module_t ngx_http_headgate_module;

ngx_module_t* ngx_modules[] = {&ngx_http_headgate_module, NULL};
char* ngx_module_names[] = {"ngx_http_headgate_module", NULL};
