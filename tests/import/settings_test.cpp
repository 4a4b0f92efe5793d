#include <filesystem>
#include <fstream>

#include "headgate/config/load.hpp"
#include "translation.hpp"

namespace headgate::import {
namespace {

TEST(Settings, LimitConnCountsRequestsInFlight) {
  expect_parts(translate("limit_conn_zone $http_x_key zone=o:1m; limit_conn_status 429;"
                         "server { location /x { limit_conn o 7; } }"),
               {"2: exact: limit_conn o 7", "2: exact: limit_conn_status", "!status:",
                "path: /x* key: 'header:x-key' missing_key: skip count: in_flight limit: 7"});
}

TEST(Settings, LimitConnInAStreamCountsConnections) {
  const Imported imported = from_nginx(
      "stream { limit_conn_zone $remote_addr zone=o:1m; server { listen 5432; limit_conn o 7; } }",
      "n.conf", Includes::none);
  EXPECT_EQ(imported.exact, 2U);
  expect_parts(imported.yaml, {"port: 5432 key: 'ip:32/128' count: open_connections limit: 7"});
}

TEST(Settings, TheHeaderThatNamesTheClientIsKept) {
  const auto behind = [](const std::string& lines) {
    return translate("set_real_ip_from 10.0.0.0/8;" + lines + "\nserver { limit_req zone=a; }");
  };
  expect_parts(behind(""), {"client_header: X-Real-IP", "3: exact"});
  expect_parts(behind("real_ip_header CF-Connecting-IP;"), {"client_header: CF-Connecting-IP"});
  expect_parts(behind("real_ip_header X-Forwarded-For; real_ip_recursive on;"),
               {"!client_header", "3: exact"});
  expect_parts(behind("real_ip_header X-Forwarded-For;"), {"3: approximate"});
  expect_parts(behind("server { listen 81; set_real_ip_from 192.0.2.1; }"), {"3: approximate"});
}

TEST(Settings, NginxAsksWhereItEndsTlsOrRewritesPaths) {
  for (const std::string lines :
       {"listen 443 ssl;", "location /a/ { proxy_pass http://app/; }", "rewrite ^/a /b;",
        "location /a/ { proxy_pass http://unix:/app.sock:/b/; }"}) {
    expect_parts(translate("server { limit_req zone=a; " + lines + " }"),
                 {"decide: module: unix:/run/headgate/nginx.sock",
                  "# headgate unix:/run/headgate/nginx.sock;", "load_module"});
  }
  for (const std::string lines :
       {"location /a/ { proxy_pass http://app/a/; }", "rewrite ^/a /b permanent;",
        "location / { proxy_pass http://unix:/app.sock; }", "} server { listen 443 ssl;"}) {
    expect_parts(translate("server { limit_req zone=a; " + lines + " }"), {"!decide", "ports"});
  }
}

TEST(Settings, NginxAsksWhereTheWireCannotShowItsRequests) {
  for (const char* listen : {"listen 127.0.0.1:8080;", "listen 50051 http2;", "http2 on;"}) {
    expect_parts(translate(std::string("server { limit_req zone=a; ") + listen + " }"),
                 {"decide: module: unix:/run/headgate/nginx.sock group: www-data"});
  }
}

TEST(Settings, TrustInEveryAddressDoesNotLetClientsChooseTheirKey) {
  for (const std::string header : {"X-Forwarded-For", "proxy_protocol"}) {
    expect_parts(
        translate("set_real_ip_from 0.0.0.0/0; real_ip_header " + header +
                  "; server { limit_req zone=a; }"),
        {"must stay in nginx", "decide: module:", "!trusted_proxies:", "exact: limit_req zone=a"});
  }
  expect_parts(translate("set_real_ip_from 10.0.0.0/8; real_ip_header proxy_protocol; server { "
                         "limit_req zone=a; }"),
               {"trusted_proxies: 10.0.0.0/8", "approximate: limit_req zone=a"});
}

TEST(Settings, APortThatOnlyRedirectsToHttpsIsNotToldApart) {
  expect_parts(translate("server { listen 80; return 301 https://$host$request_uri; }"
                         "server { listen 443 ssl; limit_req zone=a; }"),
               {"2: exact: limit_req zone=a", "name: a key"});
}

std::string refusing(const std::string& page, Includes includes = Includes::none) {
  return translate("server { limit_req zone=a;\n" + page + " }", includes);
}

TEST(Settings, AReturnedBodyIsKept) {
  const auto response =
      config::load_text(refusing("error_page 503 = @slow; location @slow { default_type "
                                 "application/json; return 429 '{\"e\": \"z\xc3\xa4h\"}\\n'; }"))
          .response;
  EXPECT_EQ(response.status, 429);
  EXPECT_EQ(response.content_type, "application/json");
  EXPECT_EQ(response.body, "{\"e\": \"z\xc3\xa4h\"}\n");
  expect_parts(refusing("error_page 503 @slow; location @slow { return 429 wait; }"),
               {"3: exact: error_page", "status: 503", "body: \"wait\""});
}

TEST(Settings, APageOnDiskIsKept) {
  std::string folder = testing::TempDir() + "import-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const std::string page = "error_page 503 =429 /slow.html; root " + folder + ';';
  std::ofstream(folder + "/slow.html") << "<p>\n\t${wait}</p>";
  const auto response = config::load_text(refusing(page, Includes::from_disk)).response;
  EXPECT_EQ(response.status, 429);
  EXPECT_EQ(response.content_type, "text/html");
  EXPECT_EQ(response.body, "<p>\n\t${wait}</p>");
  std::ofstream(folder + "/slow.html") << std::string(9000, 'x');
  expect_parts(refusing(page, Includes::from_disk), {"cannot be kept", "8 KiB", "!body: \""});
  std::ofstream(folder + "/slow.html") << "z\xe4h";
  expect_parts(refusing(page, Includes::from_disk), {"cannot be kept", "UTF-8"});
  std::filesystem::remove_all(folder);
}

TEST(Settings, APageThatCannotBeKeptIsNamed) {
  for (const std::string page :
       {"error_page 503 https://status.example;", "error_page 503 /gone.html;",
        "error_page 503 @e; location @e { return 503 $request_id; }",
        "error_page 503 @e; location @e { proxy_pass http://app; }"}) {
    expect_parts(refusing(page), {"3: not supported: error_page", "cannot be kept"});
  }
  expect_parts(refusing("error_page 404 /404.html;"), {"!error_page"});
}

}  // namespace
}  // namespace headgate::import
