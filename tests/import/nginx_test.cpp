#include "headgate/import/nginx.hpp"

#include <fnmatch.h>
#include <gtest/gtest.h>
#include <regex.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "headgate/base/error.hpp"
#include "headgate/config/load.hpp"
#include "translation.hpp"

namespace headgate::import {
namespace {

using Pairs = std::initializer_list<std::pair<std::string, std::string>>;

bool finds(const std::string& pattern, const std::string& path) {
  const bool any_case = pattern.starts_with("(?i)");
  regex_t regex;
  regcomp(&regex, pattern.c_str() + (any_case ? 4 : 0), REG_EXTENDED | (any_case ? REG_ICASE : 0));
  const bool found = regexec(&regex, path.c_str(), 0, nullptr, 0) == 0;
  regfree(&regex);
  return found;
}

/// The names of the rules that apply to "host/path".
std::string rules_for(const config::Config& config, const std::string& url) {
  const std::string host = url.substr(0, url.find('/'));
  const std::string path = url.substr(host.size());
  const auto glob = [](auto& pattern, auto& text) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  };
  const auto any = [](auto& patterns, auto& text, auto test) {
    return patterns.empty() ||
           std::ranges::any_of(patterns, [&](auto& p) { return test(p, text); });
  };
  const auto holds = [&](const config::Match& m) {
    return any(m.host, host, glob) && any(m.path, path, glob) && any(m.path_regex, path, finds);
  };
  const auto applies = [&](const auto& entry) {
    return holds(entry.match) && std::ranges::none_of(entry.except, holds);
  };
  std::string names;
  for (const config::Rule& rule : config.rules) {
    if (applies(rule) && (rule.any_of.empty() || std::ranges::any_of(rule.any_of, applies)))
      names += rule.name;
  }
  return names;
}

TEST(Nginx, BurstComesOnTopOfTheRequestThatIsDue) {
  const auto rule = [](const std::string& options) {
    return config::load_text(translate("server { limit_req zone=a " + options + "; }")).rules.at(0);
  };
  EXPECT_EQ(rule("burst=4 nodelay").burst, 5U);
  EXPECT_EQ(rule("").burst, 1U);
  const config::Rule delaying = rule("burst=4");
  EXPECT_EQ(delaying.algorithm, config::Algorithm::leaky_bucket);
  EXPECT_EQ(delaying.queue, 4U);
  EXPECT_EQ(delaying.max_delay, std::chrono::milliseconds(134));
}

TEST(Nginx, LocationsKeepTheirPrecedenceAndShareTheirZone) {
  const auto config = config::load_text(translate(R"(server {
    limit_req zone=a;
    location = /health { return 200; }
    location /api/ { limit_req zone=b;
      location /api/open/ { limit_req zone=a; }
      location ~ \.csv$ { limit_req zone=a; limit_req zone=c; } }
    location ^~ /static/ { limit_req zone=b; }
    location /static/live/ { }
    location ~* \.(php|csv)$ { limit_req zone=c; } })"));
  EXPECT_EQ(config.rules.size(), 3U);
  for (const auto& [path, rules] : Pairs{{"/", "a"},
                                         {"/health", ""},
                                         {"/health/x", "a"},
                                         {"/api/x", "b"},
                                         {"/api/open/x", "a"},
                                         {"/api/x.csv", "ac"},
                                         {"/api/x.PHP", "c"},
                                         {"/static/x.php", "b"},
                                         {"/static/live/x.php", "c"},
                                         {"/static/live/x", "a"}}) {
    EXPECT_EQ(rules_for(config, path), rules) << path;
  }
}

TEST(Nginx, ServerNamesKeepTheirPrecedence) {
  const auto config = config::load_text(translate(R"(
    server { server_name .example.com; limit_req zone=a; }
    server { listen 80 default_server; server_name www.example.com; limit_req zone=b; }
    server { server_name mail.* *.eu.example.com; limit_req zone=c; })"));
  for (const auto& [host, rules] : Pairs{{"example.com", "a"},
                                         {"mail.example.com", "a"},
                                         {"www.example.com", "b"},
                                         {"other.test", "b"},
                                         {"mail.test", "c"},
                                         {"x.eu.example.com", "c"}}) {
    EXPECT_EQ(rules_for(config, host + '/'), rules) << host;
  }
}

TEST(Nginx, RegexServerNamesComeAfterAllOthers) {
  expect_parts(translate(R"(server { server_name www.example.com; }
                            server { server_name ~^api\d; }
                            server { server_name ~\.EXAMPLE\.com$; limit_req zone=a; })"),
               {"4: exact", R"(match: host_regex: '(?i)\.EXAMPLE\.com$' except: )"
                            R"(- host: www.example.com - host_regex: '^api\d' key)"});
}

TEST(Nginx, TheRedirectThatAddsASlashIsNotLimited) {
  const auto config = config::load_text(
      translate("server { limit_req zone=a; location /api/ { proxy_pass http://app; } }"));
  EXPECT_EQ(rules_for(config, "/api"), "");
  EXPECT_EQ(rules_for(config, "/api/"), "a");
  EXPECT_EQ(rules_for(config, "/apis"), "a");
}

TEST(Nginx, ALookAheadAtTheStartBecomesAnException) {
  expect_parts(translate("server { location ~ ^/(?!static/) { limit_req zone=a; empty_gif; } }"),
               {"path_regex: '^/' except: - path_regex: '^/(?:static/)'"});
}

TEST(Nginx, ALookAheadAtTheEndIsSpelledOut) {
  expect_parts(translate(R"(server { limit_req zone=a; location ~ /\.(?!ok).* { return 404; } })"),
               {"2: exact: limit_req zone=a", R"(path_regex: '/\.(?:\z|[^o]|o(?:\z|[^k]))')"});
}

TEST(Nginx, ARegexLocationInsideAnotherNeedsBothToMatch) {
  expect_parts(translate(R"(server { location ~ \.php$ { limit_req zone=a; fastcgi_pass p;
                              location ~ login { limit_req zone=b; fastcgi_pass p; } } })"),
               {"2: exact: limit_req zone=a", "3: exact: limit_req zone=b",
                R"(name: a match: path_regex: '\.php$' except: - path_regex: login)",
                R"(name: b match: path_regex: '\.php$' also: - path_regex: login)"});
}

TEST(Nginx, ADefaultServerForIPv6AloneIsNotExact) {
  expect_parts(
      translate(
          "server { listen 80; } server { listen [::]:80; server_name b; limit_req zone=a; }"),
      {"2: approximate: limit_req zone=a", "IPv6 has another default server"});
}

TEST(Nginx, ABurstPastHeadgatesBoundCostsOnlyItsOwnRule) {
  expect_parts(
      translate("server { limit_req zone=a burst=9000000; limit_req zone=b; }"),
      {"not supported: limit_req zone=a", "must drain within 1d", "exact: limit_req zone=b"});
}

TEST(Nginx, KeysAreTranslatedAndAnEmptyOneIsNotLimited) {
  for (const auto& [variable, yaml] :
       Pairs{{"$remote_addr", "key: 'ip:32/128'"},
             {"$http_x_api_key", "key: 'header:x-api-key'\n    missing_key: skip"},
             {"$cookie_sid", "key: 'cookie:sid'"},
             {"${arg_token}", "key: 'query:token'"},
             {"\"$host:$uri\"", "key: [host, path]"},
             {"$server_name", "key: all"},
             {"$posts", "match:\n      method: POST"},
             {"$guest", "except:\n      - client: 10.0.0.0/8"}}) {
    const std::string text = translate(
        "map $request_method $posts { POST $remote_addr; } geo $in { default 0; 10.0.0.0/8 1; }"
        "map $in $guest { 0 $remote_addr; 1 ''; } limit_req_zone " +
        variable +
        " zone=k:1m rate=1r/m;"
        "server { server_name s; limit_req zone=k; }");
    EXPECT_NE(text.find(yaml), text.npos) << text;
  }
}

TEST(Nginx, EveryDirectiveIsGradedWithItsLine) {
  for (const auto& [http, part] :
       Pairs{{"server { limit_req zone=a; }", "n.conf:2: exact: limit_req zone=a"},
             {"server { limit_req zone=a; }", "status: 503"},
             {"limit_req_status 418; server { limit_req zone=a; }", "status: 418"},
             {"limit_req_dry_run on; server { limit_req zone=a; }", "dry_run: true"},
             {"server { limit_req zone=a burst=9 delay=3; }", "2: approximate: limit_req"},
             {"server { listen 443 ssl; limit_req zone=a; }", "ends TLS"},
             {"server { location /x { limit_req zone=a; } location /y { limit_req zone=a burst=1; "
              "} }",
              "counts alone"},
             {"server { location / { limit_req zone=a; return 200; } }", "limits nothing in nginx"},
             {"server { location @x { limit_req zone=a; } }", "2: not supported: limit_req"},
             {"server { location ~ (?<!x)y { limit_req zone=a; } }", "2: not supported: limit_req"},
             {"server { limit_req zone=unknown; }", "2: not supported: limit_req"},
             {"limit_req_zone $ssl_session_id zone=k:1m; server { limit_req zone=k; }",
              "$ssl_session_id"},
             {"limit_rate 1k;", "2: not supported: limit_rate"},
             {"include gone.conf;", "2: not supported: include"},
             {"set_real_ip_from 10.0.0.0/8; real_ip_header X-Forwarded-For;",
              "trusted_proxies: 10.0.0.0/8"}}) {
    const std::string text = translate(http);
    EXPECT_NE(text.find(part), text.npos) << text;
  }
}

TEST(Nginx, IncludesAreReadFromTheDumpOrTheDisk) {
  const std::string main =
      "http { limit_req_zone $uri zone=z:1m rate=1r/s;\ninclude sites/*.conf; }\n";
  const std::string site = "# A site.\nserver { limit_req zone=z; }\n";
  const std::string dump =
      "nginx: configuration file /n/nginx.conf test is successful\n"
      "# configuration file /n/nginx.conf:\n" +
      main + "# configuration file /n/sites/a.conf:\n" + site;
  EXPECT_NE(from_nginx(dump, "stdin").yaml.find("/n/sites/a.conf:2: exact"), std::string::npos);

  std::string folder = testing::TempDir() + "import-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  std::filesystem::create_directory(folder + "/sites");
  std::ofstream(folder + "/sites/a.conf") << site;
  EXPECT_EQ(from_nginx(main, folder + "/nginx.conf").exact, 2U);
  std::ofstream(folder + "/sites/b.conf") << "include sites/b.conf;";
  EXPECT_THROW(from_nginx(main, folder + "/nginx.conf"), base::BadInput);
  std::filesystem::remove_all(folder);
}

TEST(Nginx, BrokenInputIsRefused) {
  for (const char* text :
       {"", "http {", "}", "a 'b;", "rules: []", "http { server { location { } } }"}) {
    EXPECT_THROW(from_nginx(text, "n.conf", Includes::none), base::BadInput) << text;
  }
}

}  // namespace
}  // namespace headgate::import
