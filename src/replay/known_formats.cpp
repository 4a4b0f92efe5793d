#include "known_formats.hpp"

namespace headgate::replay {
namespace {

/// The common format from its time on, and whatever a line has of the combined format and of the
/// "main" format of nginx's own packages.
std::string combined_after(std::string_view lead, std::string_view last = "$_trailing") {
  return std::string(lead) + R"([$time_local] "$request" $status )" +
         R"($_optional$_ "$http_referer" "$http_user_agent" )" + std::string(last);
}

}  // namespace

std::vector<KnownFormat> known_formats() {
  const std::string aws = R"($time_iso8601 $_ $remote_addr:$remote_port $_ $_ $_ $_ $status )"
                          R"($_ $_ $_ "$request" "$http_user_agent")";
  const std::string envoy = R"([$time_iso8601] "$request" $status )";
  const std::string envoy_headers = R"($_ $_ $_ $_ "$_hop" "$http_user_agent" )"
                                    R"("$http_x_request_id" "$host" "$_")";
  return {
      {"combined", combined_after("$remote_addr $_user")},
      {"vhost_combined", combined_after("$host:$server_port $remote_addr $_user")},
      {"combined, peer then forwarded", combined_after("$remote_addr $_hop $_user")},
      {"combined, peer then forwarded", combined_after("$remote_addr - $_hop $_user")},
      {"combined, forwarded then peer", combined_after("$_hop $remote_addr $_user")},
      {"combined, forwarded then peer", combined_after("$_hop - $remote_addr $_user")},
      {"combined, forwarded only", combined_after("$_hop $_user")},
      {"combined, host first", combined_after("$host $remote_addr $_user", "$_portless")},
      {"combined, host, peer, forwarded", combined_after("$host $remote_addr $_hop $_user")},
      {"combined, host, forwarded, peer", combined_after("$host $_hop $remote_addr $_user")},
      {"JSON", ""},
      {"HAProxy",
       R"($remote_addr:$remote_port [$time_local] $_ $_ $_ $status $counts_and_captures "$request")"},
      {"Envoy", envoy + "$_ " + envoy_headers},
      {"Istio",
       envoy + R"($_ $_ $_ "$failure" )" + envoy_headers + " $_ $_ $_ $remote_addr:$remote_port"},
      {"Istio",
       envoy + R"($_ "$_" "$failure" )" + envoy_headers + " $_ $_ $_ $remote_addr:$remote_port"},
      {"AWS ALB", "$_ " + aws},
      {"AWS ELB", aws},
  };
}

}  // namespace headgate::replay
