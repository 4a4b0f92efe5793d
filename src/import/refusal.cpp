#include "refusal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "headgate/base/ascii.hpp"
#include "headgate/config/config.hpp"
#include "match_yaml.hpp"
#include "tracer.hpp"

namespace headgate::import {
namespace {

constexpr size_t max_body_bytes = config::Response::max_body_bytes;

/// As nginx's own mime.types has it, or else by `default_type`.
std::string content_type_of(const Location& location, std::string_view path) {
  for (const Directive& directive : location.directive->block) {
    if (directive.name == "add_header" &&
        base::equal_ignoring_case(directive.argument(0), "content-type"))
      return directive.argument(1);
  }
  if (path.ends_with(".html") || path.ends_with(".htm")) return "text/html";
  if (path.ends_with(".json")) return "application/json";
  if (path.ends_with(".xml")) return "text/xml";
  if (path.ends_with(".txt") || location.default_type == nullptr) return "text/plain";
  return location.default_type->find("default_type")->argument(0);
}

void check_body(const ErrorReply& refusal) {
  const std::string& body = *refusal.body;
  if (body.size() > max_body_bytes) throw Untranslatable("it is over the limit of 8 KiB");
  if (!survives_yaml(body)) throw Untranslatable("it is not UTF-8 text");
  if (body.find("{retry_after}") != body.npos)
    throw Untranslatable("Headgate would fill in its {retry_after}");
  const std::string& type = refusal.content_type;
  if (type.empty() || type.size() > 256 || type.find('$') != type.npos ||
      base::printable(type) != type) {
    throw Untranslatable("its content type is not plain text");
  }
}

bool can_have_body(uint64_t status) {
  return status >= 200 && status <= 599 && status != 204 && status != 205 && status / 100 != 3;
}

}  // namespace

void ErrorReplies::add(const ServerBlock& server, const Checkpoint& checkpoint,
                       const LimitSettings& settings) {
  const uint64_t status = refusal_status(settings);
  if (settings.status != nullptr) grades_.carried(*settings.status);
  if (status == close_without_reply) return;
  const Directive* block = checkpoint.second->error_pages;
  if (block != nullptr) sets_.budget().spend(block->block.size() / 4);
  const Directive* page = find_error_page(block, status);
  const auto [found, is_new] = pages_.try_emplace({&server, page, status}, ErrorReply{status});
  if (is_new && page != nullptr) found->second = read_page(server, *page, status);
  users_[found->second].insert({checkpoint.first->directive, settings.status, page});
}

ErrorReply ErrorReplies::read_page(const ServerBlock& server, const Directive& page,
                                   uint64_t status) {
  const std::string& target = page.arguments.back();
  const std::string change = page.arguments.size() > 1 ? page.arguments.end()[-2] : "";
  ErrorReply refusal{status};
  if (change.starts_with('=') && change != "=")
    refusal.status = whole_number(page, change.substr(1));
  try {
    if (target.find_first_of("/@") != 0 || target.find('$') != target.npos)
      throw Untranslatable("it is a redirect, or depends on the request");
    const std::string path = target.substr(0, target.find('?'));
    const size_t index = paths_.try_emplace(&server, server, sets_).first->second.find(path);
    const Location& location = server.locations[index];
    const Directive& block = *location.directive;
    const Directive* reply = block.find("return");
    if (index != 0 && (block.find("if") != nullptr || block.find("rewrite") != nullptr))
      throw Untranslatable("it depends on the request");
    if (reply != nullptr) {
      const std::string& code = reply->argument(0);
      if (code.size() != 3 || code[0] == '3') throw Untranslatable("it is a redirect");
      const bool has_text = reply->arguments.size() > 1;
      if (change == "=" || (!has_text && code >= "400"))
        refusal.status = whole_number(*reply, code);
      if (has_text) refusal.body = reply->argument(1);
      if (has_text && refusal.body->find('$') != std::string::npos)
        throw Untranslatable("it has variables; response.body knows only {retry_after}");
    } else if (location.has_handler || path.starts_with('@') ||
               block.find("try_files") != nullptr) {
      throw Untranslatable("a backend or try_files gives it");
    } else {
      if (change == "=") refusal.status = 200;
      read_file(location, path, refusal);
    }
    if (refusal.body) {
      refusal.content_type = content_type_of(location, path);
      check_body(refusal);
    }
    if (!can_have_body(refusal.status)) throw Untranslatable("its status cannot have a body");
    grades_.carried(page);
    for (const Directive& header : block.block) {
      if (index == 0 || header.name != "add_header") continue;
      const std::string name = base::to_lower(header.argument(0));
      if (name != "content-type" && name != "retry-after")
        grades_.caveat(page, "the header " + header.argument(0) + " is not sent");
    }
    return refusal;
  } catch (const Untranslatable& error) {
    grades_.caveat(page, std::string("this page cannot be kept, so refusals get Headgate's own "
                                     "body: ") +
                             error.what());
    return {refusal.status >= 400 && refusal.status <= 599 ? refusal.status : status};
  }
}

void ErrorReplies::read_file(const Location& location, const std::string& path,
                             ErrorReply& refusal) const {
  std::string name = "html" + path;
  if (location.root != nullptr) {
    const Directive* alias = location.root->find("alias");
    name = alias == nullptr
               ? location.root->find("root")->argument(0) + path
               : alias->argument(0) + path.substr(std::min(location.text.size(), path.size()));
  }
  std::error_code error;
  std::ifstream file;
  if (reads_disk_ && name.starts_with('/') && std::filesystem::is_regular_file(name, error))
    file.open(name, std::ios::binary);
  if (!file.is_open())
    throw Untranslatable(name + " cannot be read here; put its text in response.body");
  std::string body(max_body_bytes + 1, '\0');
  body.resize(file.read(body.data(), std::ssize(body)).gcount());
  refusal.body = std::move(body);
}

ErrorReply ErrorReplies::choose() {
  const auto most = std::ranges::max_element(users_, {}, [](const auto& entry) {
    return std::pair(entry.second.size(), entry.first.body.has_value());
  });
  if (most == users_.end()) return {};
  const ErrorReply& chosen = most->first;
  for (const auto& [refusal, users] : users_) {
    for (const User& user : users) {
      if (refusal.status != chosen.status) {
        grades_.caveat(user.status != nullptr ? *user.status : *user.limit,
                       fmt::format("all rules share one status, so it answers {} and not {}",
                                   chosen.status, refusal.status));
      }
      if (refusal.body && refusal.body != chosen.body)
        grades_.caveat(*user.page, "all rules share one body, so this one is not kept");
    }
  }
  return chosen;
}

}  // namespace headgate::import
