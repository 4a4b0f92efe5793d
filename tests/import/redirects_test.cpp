#include "translation.hpp"

namespace headgate::import {
namespace {

/// The limit of zone a is on line 3, in `target`.
std::string leading_to(const std::string& ways, const std::string& target) {
  return translate("server { " + ways + "\nlocation " + target +
                   " { limit_req zone=a; fastcgi_pass app:9000; } }");
}

TEST(Redirects, TryFilesLeadsToANamedLocation) {
  expect_parts(leading_to("location /shop/ { try_files $uri @app; }", "@app"),
               {"3: approximate", "files that exist count too", "match: path: /shop/* key"});
}

TEST(Redirects, TryFilesLeadsToAFrontController) {
  expect_parts(leading_to("location / { try_files $uri $uri/ /index.php$is_args$args; }"
                          "location ^~ /img/ { }",
                          "~ \\.php$"),
               {"3: approximate", "name: a except: - path: /img/* key"});
}

TEST(Redirects, AFolderLeadsToItsIndex) {
  expect_parts(leading_to("index index.php; location / { }", "= /index.php"),
               {"3: approximate", "- path: /index.php", "- method: [GET, HEAD, POST] path: / key"});
  expect_parts(leading_to("location / { }", "~ ^/[a-z]+/b/index"),
               {"3: approximate", "a folder may also reach it"});
}

TEST(Redirects, AnIndexThatCannotReachTheLimitLeavesItExact) {
  for (const std::string target : {"/api/", "~ ^/api/(login|reset)$", "~ ^/v[12]/.*"})
    expect_parts(leading_to("location / { try_files $uri $uri/ /index.html; }", target),
                 {"3: exact"});
}

TEST(Redirects, AReturnedStatusLeadsToItsErrorPage) {
  expect_parts(leading_to("error_page 418 = @write; location / { proxy_pass http://app;"
                          "if ($request_method = POST) { return 418; } }",
                          "@write"),
               {"3: exact", "match: method: POST key"});
}

TEST(Redirects, AMissingFileLeadsOnOnlyToAPageThatTakesOver) {
  expect_parts(leading_to("location /a/ { error_page 404 = @app; }", "@app"),
               {"3: approximate", "match: path: /a/* key"});
  expect_parts(leading_to("location /a/ { error_page 404 /sorry; }", "/sorry"),
               {"3: approximate", "fail elsewhere", "match: path: /sorry* key"});
}

TEST(Redirects, ARequestIsLimitedOnce) {
  expect_parts(leading_to("location / { limit_req zone=b; try_files $uri @app; }", "@app"),
               {"2: exact", "3: not supported", "!name: a"});
}

TEST(Redirects, RewritesAreFollowedExactlyToAFixedPath) {
  expect_parts(leading_to("rewrite ^/signin$ /login last;", "= /login"),
               {"3: exact", "path_regex: '^/signin$'", "path: /login"});
  expect_parts(leading_to("rewrite ^/v1/(.*) /api/$1 last;", "/api/"),
               {"3: exact", "path_regex: '^/v1/(.*)'"});
  expect_parts(leading_to("rewrite ^/v1/(.*) /$1 last;", "/api/"),
               {"3: approximate", "where /qx does"});
}

TEST(Redirects, ALimitThatSharesAnInexactCountIsNotExact) {
  expect_parts(
      leading_to("location /a { limit_req zone=a; } location /b { try_files $uri @app; }", "@app"),
      {"2: approximate", "3: approximate"});
}

TEST(Redirects, EndlessOrCountlessWaysEnd) {
  expect_parts(
      leading_to("location / { try_files $uri @b; } location @b { try_files $uri /; }", "/api/"),
      {"3: exact"});
  std::string rewrites;
  for (int i = 0; i < 200; ++i) rewrites += "rewrite ^ /x;";
  expect_parts(leading_to(rewrites, "/api/"), {"3: approximate", "too many", "path: /api/*"});
}

}  // namespace
}  // namespace headgate::import
