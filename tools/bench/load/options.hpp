#pragma once

#include <cstdint>
#include <fstream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace headgate::load {

struct Options {
  /// All of one length. Connection n sends number n modulo their count, which is a power of two.
  std::vector<std::string> requests;
  std::string response;
  uint32_t connections = 1024;
  uint32_t keys = 1024;  ///< Rounded up to a power of two, and dealt out to the connections.
  uint16_t port = 80;
  double seconds = 1;
  uint64_t exchanges = UINT64_MAX;  ///< Ends the run before its time.
  double rate = 0;                  ///< Exchanges a second, each of them timed. 0 is flat out.
  bool flood = false;               ///< A new connection for each request.
  bool warm_up = false;             ///< Each connection makes one exchange before the time starts.
  bool ipv6 = false;
  bool follow = false;  ///< Acknowledge what arrived, for a forwarder that lengthens responses.
};

inline std::vector<std::string> read_messages(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> messages;
  for (std::string message; std::getline(file, message, '\0');) messages.push_back(message);
  if (messages.empty()) throw std::runtime_error(path + " holds no message");
  return messages;
}

inline void set_option(Options& options, const std::string& name, const std::string& value) {
  if (name == "requests") {
    options.requests = read_messages(value);
  } else if (name == "response") {
    options.response = read_messages(value).front();
  } else if (name == "connections") {
    options.connections = std::stoul(value);
  } else if (name == "keys") {
    options.keys = std::stoul(value);
  } else if (name == "port") {
    options.port = std::stoul(value);
  } else if (name == "seconds") {
    options.seconds = std::stod(value);
  } else if (name == "exchanges") {
    options.exchanges = std::stoull(value);
  } else if (name == "rate") {
    options.rate = std::stod(value);
  } else if (name == "flood") {
    options.flood = value == "1";
  } else if (name == "warm_up") {
    options.warm_up = value == "1";
  } else if (name == "ipv6") {
    options.ipv6 = value == "1";
  } else if (name == "follow") {
    options.follow = value == "1";
  } else {
    throw std::runtime_error("unknown option " + name);
  }
}

/// From NAME=VALUE words. `requests` and `response` name files of messages that each end in NUL.
inline Options parse_options(std::span<char*> words) {
  Options options;
  for (const std::string word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) throw std::runtime_error(word + " is not NAME=VALUE");
    try {
      set_option(options, word.substr(0, equals), word.substr(equals + 1));
    } catch (const std::logic_error&) {
      throw std::runtime_error(word + " does not give a number");
    }
  }
  if (options.requests.empty() || options.response.empty()) {
    throw std::runtime_error("give requests=FILE and response=FILE");
  }
  return options;
}

}  // namespace headgate::load
