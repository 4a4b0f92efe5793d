#pragma once

#include <cstddef>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The control protocol: on each connection, one line of JSON in and one line out.
namespace headgate::control {

using Json = nlohmann::ordered_json;

constexpr int protocol_version = 1;
constexpr size_t max_request_bytes = 64 << 10;
constexpr size_t max_request_fields = 16;
constexpr int max_request_depth = 3;

/// Compact, on one line, in ASCII. Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& value);

/// An argument without loss: a string, or an array of byte values where it is not UTF-8.
Json encode_bytes(std::string_view bytes);

/// A request's fields. Each accessor throws base::BadInput for a field of another type.
class Fields {
 public:
  explicit Fields(const Json& request) : request_(request) {}

  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> optional_text(const std::string& name) const;
  [[nodiscard]] bool flag(const std::string& name) const;  ///< False if it is absent.
  [[nodiscard]] std::vector<std::string> texts(const std::string& name) const;

 private:
  const Json& request_;
};

using Handler = std::function<Json(const std::string& command, const Fields& fields)>;

/// The server's side: the reply to the bytes received so far, or none while more must come.
/// Whatever is wrong with them, and whatever the handler throws, becomes an error reply.
std::optional<std::string> answer(std::string_view received, const Handler& handler);

/// The client's side. An error reply is thrown as the kind of error that it was in the server.
std::string encode_request(const std::string& command, const Json& fields);
Json decode_reply(std::string_view line);

}  // namespace headgate::control
