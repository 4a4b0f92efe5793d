#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "replaying.hpp"

namespace headgate::replay::testing {
namespace {

// HEADGATE_CAPTURES names a folder of real captures. Its expected.json gives, for each file, the
// server ports and the requests that tshark finds:
//   {"a.pcap": {"ports": [80], "requests": [["GET", "/"]]}}
TEST(RealCaptures, ReplayFindsExactlyTheRequestsThatTsharkDoes) {
  const char* folder = std::getenv("HEADGATE_CAPTURES");
  if (folder == nullptr) GTEST_SKIP() << "HEADGATE_CAPTURES is not set";
  const auto captures =
      nlohmann::json::parse(std::ifstream(std::string(folder) + "/expected.json"));
  ASSERT_FALSE(captures.empty());

  for (const auto& [name, expected] : captures.items()) {
    const Replayed replayed =
        replay_path("inspect: {http: " + expected["ports"].dump() + "}\n" + two_a_minute,
                    std::string(folder) + '/' + name);
    nlohmann::json found = nlohmann::json::array();
    for (const nlohmann::json& decision : replayed.decisions) {
      found.push_back(nlohmann::json::array({decision["method"], decision["target"]}));
    }
    EXPECT_EQ(found.dump(), expected["requests"].dump()) << name;
  }
}

}  // namespace
}  // namespace headgate::replay::testing
