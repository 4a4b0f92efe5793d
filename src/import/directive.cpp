#include "directive.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <optional>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/bounds.hpp"
#include "headgate/config/load.hpp"
#include "lexer.hpp"

namespace headgate::import {
namespace {

constexpr size_t max_depth = 32;  // Of blocks and includes together.
constexpr size_t max_includes = 50'000;

bool has_wildcard(std::string_view pattern) { return pattern.find_first_of("*?[") != pattern.npos; }

/// The files that `include` can reach.
class Sources {
 public:
  Sources(std::string_view text, const std::string& file_name, Includes includes)
      : main_name_(file_name), main_text_(text) {
    split_dump(text);
    use_disk_ = includes == Includes::from_disk && dumped_.empty();
  }

  [[nodiscard]] const std::string& main_name() const { return main_name_; }
  [[nodiscard]] std::string_view main_text() const { return main_text_; }

  /// In the order in which nginx reads them.
  [[nodiscard]] std::vector<std::string> expand(std::string pattern) const {
    if (!pattern.starts_with('/'))
      pattern.insert(0, main_name_.substr(0, main_name_.rfind('/') + 1));
    if (!has_wildcard(pattern)) return {pattern};
    std::vector<std::string> names;
    const std::string stem = pattern.substr(0, pattern.find_first_of("*?[\\"));
    for (auto at = dumped_.lower_bound(stem); at != dumped_.end() && at->first.starts_with(stem);
         ++at) {
      if (fnmatch(pattern.c_str(), at->first.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0)
        names.push_back(at->first);
    }
    if (glob_t found{}; use_disk_) {
      if (glob(pattern.c_str(), 0, nullptr, &found) == 0)
        names.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
      globfree(&found);
    }
    return names;
  }

  /// A dump is complete. On disk, a pattern without a match may point into another machine.
  [[nodiscard]] bool is_complete() const { return !dumped_.empty(); }

  [[nodiscard]] std::optional<std::string> read(const std::string& name) const {
    if (const auto found = dumped_.find(name); found != dumped_.end())
      return std::string(found->second);
    struct stat status{};
    if (!use_disk_ || ::stat(name.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
        ::access(name.c_str(), R_OK) != 0) {
      return std::nullopt;
    }
    return config::read_bounded_file(name == "-" ? "./-" : name);
  }

 private:
  /// `nginx -T` prints "# configuration file PATH:" before each file, and its verdict on stderr.
  void split_dump(std::string_view text) {
    constexpr std::string_view heading = "# configuration file ";
    std::string_view* current = nullptr;
    for (size_t at = 0; at < text.size();) {
      std::string_view line = text.substr(at, text.find('\n', at) - at);
      at = std::min(text.size(), at + line.size() + 1);
      line = line.substr(0, line.find_last_not_of(" \r") + 1);
      if (line.starts_with(heading) && line.ends_with(':')) {
        const std::string name(line.substr(heading.size(), line.size() - heading.size() - 1));
        if (current == nullptr) main_name_ = name;
        current = &(dumped_[name] = text.substr(at, 0));
      } else if (line.starts_with("nginx: ")) {
        continue;
      } else if (current != nullptr) {
        *current = {current->begin(), text.begin() + at};
      } else if (line.find_first_of(";{") != line.npos && !line.starts_with('#') &&
                 line.find("[warn]") == line.npos) {
        return;  // Directives came first, so a heading further down is only a comment.
      }
    }
    if (!dumped_.empty()) main_text_ = dumped_[main_name_];
  }

  std::string main_name_;
  std::string_view main_text_;
  std::map<std::string, std::string_view> dumped_;
  bool use_disk_ = false;
};

class Parser {
 public:
  explicit Parser(const Sources& sources) : sources_(sources) {}

  void read_file(const std::string& name, std::string_view text, size_t depth, Directive& parent) {
    const auto file = std::make_shared<const std::string>(name);
    Lexer lexer(text, *file);
    bytes_ += text.size();
    if (bytes_ > config::max_file_bytes) {
      lexer.fail(1, fmt::format("with its includes, larger than the limit of {} MiB",
                                config::max_file_bytes >> 20));
    }
    const Token last = read_block(lexer, file, depth, parent);
    if (last.kind != Token::Kind::end) lexer.fail(last.line, "this } closes nothing; remove it");
  }

 private:
  /// Returns the "}" or the end that stopped it.
  Token read_block(Lexer& lexer, const std::shared_ptr<const std::string>& file, size_t depth,
                   Directive& parent) {
    for (Token token = lexer.next();; token = lexer.next()) {
      if (token.kind == Token::Kind::end || token.kind == Token::Kind::close) return token;
      if (token.kind != Token::Kind::word)
        lexer.fail(token.line, "expected a directive before the ; or {");
      Directive directive{file, token.line, std::move(token.text)};
      if (depth > max_depth) {
        directive.fail(fmt::format(
            "nested or included deeper than the limit of {}; does a file include itself?",
            max_depth));
      }
      for (token = lexer.next(); token.kind == Token::Kind::word; token = lexer.next()) {
        directive.arguments.push_back(std::move(token.text));
      }
      directive.has_block = token.kind == Token::Kind::open;
      if (!directive.has_block && token.kind != Token::Kind::semicolon) {
        directive.fail("does not end in ; or {; is this an nginx configuration?");
      }
      if (directive.has_block && directive.name.ends_with("_by_lua_block")) {
        lexer.skip_lua();
      } else if (directive.has_block &&
                 read_block(lexer, file, depth + 1, directive).kind == Token::Kind::end) {
        directive.fail("this block is never closed; add its }");
      }
      if (directive.name != "include" || !include(directive, depth, parent)) {
        parent.block.push_back(std::move(directive));
      }
    }
  }

  /// False if something that it names is out of reach.
  bool include(const Directive& directive, size_t depth, Directive& parent) {
    const std::vector<std::string> names = sources_.expand(directive.argument(0));
    includes_ += std::max<size_t>(names.size(), 1);
    if (includes_ > max_includes)
      directive.fail(fmt::format("more than the limit of {} includes", max_includes));
    bool all_read = !names.empty() || sources_.is_complete();
    for (const std::string& name : names) {
      const auto text = sources_.read(name);
      if (text) read_file(name, *text, depth + 1, parent);
      all_read &= text.has_value();
    }
    return all_read;
  }

  const Sources& sources_;
  size_t bytes_ = 0;
  size_t includes_ = 0;
};

}  // namespace

std::string Directive::place() const { return fmt::format("{}:{}", base::printable(*file), line); }

bool Directive::has_argument(std::string_view word) const {
  return std::ranges::find(arguments, word) != arguments.end();
}

const Directive* Directive::find(std::string_view inner) const {
  const auto found = std::ranges::find(block, inner, &Directive::name);
  return found == block.end() ? nullptr : &*found;
}

const std::string& Directive::argument(size_t index) const {
  if (index >= arguments.size()) fail("an argument is missing; see what nginx -t says");
  return arguments[index];
}

void Directive::fail(std::string_view cause) const {
  throw base::BadInput(
      fmt::format("{}: {}: {}", place(), base::printable(name.substr(0, 40)), cause));
}

Directive parse_nginx(std::string_view text, const std::string& file_name, Includes includes) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const Sources sources(text, file_name, includes);
  Directive root{std::make_shared<const std::string>(sources.main_name()), 1};
  Parser(sources).read_file(sources.main_name(), sources.main_text(), 0, root);
  if (root.block.empty()) {
    throw base::BadInput(root.place() +
                         ": holds no directives; give nginx.conf or the output of nginx -T");
  }
  return root;
}

}  // namespace headgate::import
