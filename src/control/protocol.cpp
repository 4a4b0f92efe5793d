#include "headgate/control/protocol.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "headgate/base/error.hpp"

namespace headgate::control {
namespace {

std::string decode_bytes(const Json& value, const std::string& name) {
  if (value.is_string()) return value.get<std::string>();
  const auto wrong = [&] { return base::BadInput(fmt::format("request: {}: not text", name)); };
  if (!value.is_array()) throw wrong();
  std::string bytes;
  for (const Json& byte : value) {
    if (!byte.is_number_unsigned() || byte.get<uint64_t>() > 255) throw wrong();
    bytes += static_cast<char>(byte.get<uint64_t>());
  }
  return bytes;
}

Json parse_request(std::string_view line) {
  size_t fields = 0;
  const auto bound = [&](int depth, Json::parse_event_t event, const Json&) {
    if (depth > max_request_depth) {
      throw base::BadInput(fmt::format("request: nested more than {} deep", max_request_depth));
    }
    if (event == Json::parse_event_t::key && ++fields > max_request_fields) {
      throw base::BadInput(fmt::format("request: more than {} fields", max_request_fields));
    }
    return true;
  };
  // The parser's own message is not passed on: it quotes the input, which may hold an API key.
  Json request = Json::parse(line, bound, /*allow_exceptions=*/false);
  if (!request.is_object()) throw base::BadInput("request: not a JSON object on one line");
  if (!request.contains("version") || request["version"] != protocol_version) {
    throw base::Failure(fmt::format(
        "request: this appliance speaks protocol version {}; use the headgatectl of release {}",
        protocol_version, HEADGATE_VERSION));
  }
  return request;
}

std::string reply_line(const char* field, Json value) {
  Json reply{{"version", protocol_version}};
  reply[field] = std::move(value);
  return to_text(reply) + '\n';
}

std::string error_line(const char* kind, const std::exception& error) {
  return reply_line("error", {{"kind", kind}, {"message", error.what()}});
}

}  // namespace

std::string to_text(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Json encode_bytes(std::string_view bytes) {
  Json text = bytes;
  // The two ways to treat bytes that are not UTF-8 agree only where there are none.
  if (to_text(text) == text.dump(-1, ' ', true, Json::error_handler_t::ignore)) return text;
  return std::vector<unsigned char>(bytes.begin(), bytes.end());
}

std::string Fields::text(const std::string& name) const {
  std::optional<std::string> value = optional_text(name);
  if (!value) throw base::BadInput(fmt::format("request: {}: missing", name));
  return std::move(*value);
}

std::optional<std::string> Fields::optional_text(const std::string& name) const {
  const auto field = request_.find(name);
  if (field == request_.end() || field->is_null()) return std::nullopt;
  return decode_bytes(*field, name);
}

bool Fields::flag(const std::string& name) const {
  const auto field = request_.find(name);
  if (field == request_.end() || field->is_null()) return false;
  if (!field->is_boolean())
    throw base::BadInput(fmt::format("request: {}: not true or false", name));
  return field->get<bool>();
}

std::vector<std::string> Fields::texts(const std::string& name) const {
  std::vector<std::string> values;
  const auto field = request_.find(name);
  if (field == request_.end()) return values;
  if (!field->is_array()) throw base::BadInput(fmt::format("request: {}: not a list", name));
  for (const Json& value : *field) values.push_back(decode_bytes(value, name));
  return values;
}

std::optional<std::string> answer(std::string_view received, const Handler& handler) {
  const size_t end = received.substr(0, max_request_bytes).find('\n');
  if (end == std::string_view::npos && received.size() < max_request_bytes) return std::nullopt;
  try {
    if (end == std::string_view::npos) {
      throw base::BadInput(fmt::format("request: longer than {} bytes", max_request_bytes));
    }
    const Json request = parse_request(received.substr(0, end));
    const Fields fields(request);
    return reply_line("result", handler(fields.text("command"), fields));
  } catch (const base::BadInput& error) {
    return error_line("bad_input", error);
  } catch (const std::exception& error) {
    return error_line("failure", error);
  }
}

std::string encode_request(const std::string& command, const Json& fields) {
  Json request{{"version", protocol_version}, {"command", command}};
  for (const auto& [name, value] : fields.items()) request[name] = value;
  std::string line = to_text(request) + '\n';
  if (line.size() > max_request_bytes) {
    throw base::BadInput(
        fmt::format("the arguments take more than {} bytes; shorten them", max_request_bytes));
  }
  return line;
}

Json decode_reply(std::string_view line) {
  Json reply = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (reply.contains("error") && reply["error"].contains("message")) {
    const std::string message = reply["error"]["message"].get<std::string>();
    if (reply["error"]["kind"] == "bad_input") throw base::BadInput(message);
    throw base::Failure(message);
  }
  if (!reply.contains("result") || reply["version"] != protocol_version) {
    throw base::Failure(fmt::format(
        "the reply is not in protocol version {}; check that the socket is Headgate's, and that "
        "both programs are of one release",
        protocol_version));
  }
  return std::move(reply["result"]);
}

}  // namespace headgate::control
