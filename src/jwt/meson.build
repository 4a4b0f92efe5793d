jwt_needs = [
  base_dep,
  json,
  spdlog,
  dependency('libcrypto', version: '>=3.0', include_type: 'system'),
  dependency('libcurl', version: '>=7.85', include_type: 'system'),
]
jwt_dep = declare_dependency(
  dependencies: jwt_needs,
  link_with: static_library(
    'jwt',
    files(
      'fetch.cpp',
      'key_source.cpp',
      'keys.cpp',
      'signature.cpp',
      'token.cpp',
      'token_cache.cpp',
      'verified_tokens.cpp',
      'verifier.cpp',
    ),
    dependencies: jwt_needs,
  ),
)
