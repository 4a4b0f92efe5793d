#include "variables.hpp"

#include <algorithm>
#include <map>

#include "addresses.hpp"
#include "headgate/base/ascii.hpp"

namespace headgate::import {
namespace {

constexpr size_t max_chain = 64;

Cases always(Text value) { return {{every_request(), std::move(value)}}; }
Text constant(const std::string& text) { return text.empty() ? Text() : Text{{false, text}}; }

std::string map_regex(const std::string& entry) {
  return entry.starts_with("~*") ? "(?i)" + entry.substr(2) : entry.substr(1);
}

/// Under `hostnames`, or nothing for a plain name.
std::string wildcard_regex(const std::string& name) {
  if (name.starts_with("*.")) return "(?i)" + regex_quoted(name.substr(1)) + '$';
  if (name.starts_with('.')) return "(?i)(?:^|\\.)" + regex_quoted(name.substr(1)) + '$';
  return name.ends_with(".*") ? "(?i)^" + regex_quoted(name.substr(0, name.size() - 1)) : "";
}

bool has_capture(const std::string& regex) {
  return regex.find('(', regex.starts_with("(?i)") ? 1 : 0) != regex.npos;
}

bool captures_all(const std::string& regex) {
  RegexParts parts(regex);
  std::erase(parts.elements, "^");
  std::erase(parts.elements, "$");
  if (parts.elements.size() != 1 || !parts.elements[0].starts_with('(')) return false;
  const std::string& group = parts.elements[0];
  const std::string inner = group.substr(group.starts_with("(?") ? group.find('>') + 1 : 1);
  return inner == ".+)" || inner == ".*)";
}

bool is_anything(const std::string& regex) {
  return regex.empty() || regex == "." || regex == ".+" || regex == ".*" || regex == "^.+$" ||
         captures_all(regex);
}

/// The variable that comes closest to what a regex cuts out of `source`.
std::string captured_variable(const std::string& source, const std::string& regex) {
  if (source == "http_authorization" && base::to_lower(regex).find("bearer") != regex.npos)
    return std::string(bearer_token);
  const size_t equals = regex.find("=(");
  if (equals == regex.npos || equals == 0 ||
      (source != "http_cookie" && source != "args" && source != "request_uri")) {
    return source;
  }
  const size_t start = regex.find_last_of("^()[]|*+?;& ", equals - 1) + 1;
  const Text name = parse_text((source == "http_cookie" ? "$cookie_" : "$arg_") +
                               regex.substr(start, equals - start));
  return name.size() == 1 && start < equals ? name[0].text : source;
}

/// The words between the parentheses.
std::vector<std::string> condition_words(const Directive& block) {
  std::vector<std::string> words = block.arguments;
  if (words.empty() || !words.front().starts_with('(') || !words.back().ends_with(')'))
    block.fail("expected a condition in parentheses");
  words.back().pop_back();
  if (words.back().empty()) words.pop_back();
  words.front().erase(0, 1);
  if (words.front().empty()) words.erase(words.begin());
  return words;
}

}  // namespace

void VariableResolver::add(Cases& cases, const RequestSet& when, const Cases& more) {
  for (const Case& one : more) {
    RequestSet requests = sets_.both(when, one.when);
    if (requests.empty()) continue;
    sets_.budget().spend(cases.size());
    for (const Piece& piece : one.value) sets_.budget().spend(1 + piece.text.size() / 16);
    const auto same = std::ranges::find(cases, one.value, &Case::value);
    if (same == cases.end()) {
      cases.push_back({std::move(requests), one.value});
    } else {
      same->when = sets_.either(std::move(same->when), requests);
    }
  }
}

Cases VariableResolver::evaluate(const Text& text, Assignments past) {
  if (++depth_ > max_chain) throw Untranslatable("variables refer to each other in a circle");
  Cases cases = always({});
  for (const Piece& piece : text) {
    const bool is_final = !piece.is_variable || piece.is_part;
    const Cases next = is_final ? always({piece}) : variable(piece.text, past);
    Cases longer;
    for (const Case& start : cases) {
      for (const Case& end : next) {
        Text value = start.value;
        append(value, end.value);
        add(longer, start.when, {{end.when, std::move(value)}});
      }
    }
    cases = std::move(longer);
  }
  --depth_;
  return cases;
}

Cases VariableResolver::variable(const std::string& name, Assignments past) {
  if (const auto computed = site_.computed.find(name); computed != site_.computed.end()) {
    throw Untranslatable("the " + computed->second->name + " at " + computed->second->place() +
                         " computes $" + name);
  }
  const auto defined = site_.variables.find('$' + base::to_lower(name));
  if (site_.assigned.contains(name)) {
    depends_on_place_ = true;
    Cases cases = assigned(name, past);
    if (!cases.empty()) return cases;
    if (defined == site_.variables.end() && name != "args" && !named_field(name, site_))
      return always({});
  }
  if (defined != site_.variables.end()) {
    const Directive& block = *defined->second;
    try {
      return block.name == "map" ? from_map(block, past) : from_geo(block, past);
    } catch (const Untranslatable& error) {
      if (std::string_view(error.what()).starts_with("in the ")) throw;
      throw Untranslatable("in the " + block.name + " at " + block.place() + ", " + error.what());
    }
  }
  if (name == "scheme" || name == "https" || name == "server_port") return by_port(name);
  if (name == "request") {
    caveats_.insert("$request is taken to end in HTTP/1.1");
    return evaluate(parse_text("$request_method $request_uri HTTP/1.1"), past);
  }
  if (name == "server_name") {
    depends_on_place_ = true;
    // Lines that were pasted out of a server have lost its name.
    std::string first = server_.directive->name == "server" ? "" : "_";
    if (!server_.names.empty()) first = server_.names.front();
    return always(constant(base::to_lower(first.erase(0, first.starts_with('.') ? 1 : 0))));
  }
  read_.insert(name);
  return always({{true, name}});
}

/// After `if ($a ~ REGEX)`, a `set` may use what the regex has captured.
Text VariableResolver::assigned_text(const Assignment& assignment) {
  const std::string& value = assignment.set->argument(1);
  if (assignment.guard == nullptr) return parse_text(value);
  const std::vector<std::string> words = condition_words(*assignment.guard);
  if (words.size() != 3 || !words[1].starts_with('~')) return parse_text(value);
  return with_captures({Syntax::regex, {words[2]}, value}, parse_text(words[0]));
}

/// Nothing if no `set` so far names the variable.
Cases VariableResolver::assigned(const std::string& name, Assignments past) {
  sets_.budget().spend(past.size());
  for (size_t i = past.size(); i-- > 0;) {
    const Assignment& last = past[i];
    if (parse_text(last.set->argument(0)) != Text{{true, name}}) continue;
    Cases value = evaluate(assigned_text(last), past.first(i));
    if (last.guard == nullptr) return value;
    const RequestSet entered = entering(*last.guard, past.first(last.before_guard));
    Cases cases;
    add(cases, entered, value);
    add(cases, sets_.minus(every_request(), entered),
        evaluate({{true, name}}, past.first(last.before_guard)));
    return cases;
  }
  return {};
}

Cases VariableResolver::by_port(const std::string& name) {
  depends_on_place_ = true;
  Cases cases;
  for (const Listen& listen : server_.listens) {
    const std::string port = std::to_string(listen.port);
    const bool tls = site_.tls_ports.contains(listen.port);
    const std::string value = name == "server_port" ? port
                              : name == "https"     ? (tls ? "on" : "")
                                                    : (tls ? "https" : "http");
    add(cases, passing({Field::port, "", Syntax::literal, {port}}), always(constant(value)));
  }
  if (cases.empty()) throw Untranslatable("$" + name + " is not known without a TCP port");
  return cases.size() == 1 ? always(cases.front().value) : cases;
}

/// In the order in which nginx tries them: words, the longest wildcard, and then regexes.
std::vector<VariableResolver::MapRow> VariableResolver::rows_of(const Directive& map,
                                                                std::string& otherwise,
                                                                Caveats& caveats) {
  std::map<std::string, std::vector<std::string>> words;
  std::map<std::pair<bool, ptrdiff_t>, std::vector<MapRow>> wildcards;
  std::vector<MapRow> regexes;
  bool hostnames = false;
  for (const Directive& entry : map.block) {
    const std::string& name = entry.name;
    hostnames |= name == "hostnames" && entry.arguments.empty();
    if (entry.arguments.empty()) continue;
    const std::string& result = entry.argument(0);
    if (name == "include") {
      caveats.insert("the entries of the include at " + entry.place() + " are missing");
    } else if (name == "default") {
      otherwise = result;
    } else if (name.starts_with('~')) {
      // A regex that may capture has a row to itself.
      if (regexes.empty() || regexes.back().result != result || name.find('(') != name.npos ||
          has_capture(regexes.back().patterns.front())) {
        regexes.push_back({Syntax::regex, {}, result});
      }
      regexes.back().patterns.push_back(map_regex(name));
    } else if (const std::string regex = wildcard_regex(name); hostnames && !regex.empty()) {
      wildcards[{name.ends_with('*'), -std::ranges::count(name, '.')}].push_back(
          {Syntax::regex, {regex}, result});
    } else {
      words[result].push_back(base::to_lower(name.substr(name.starts_with('\\') ? 1 : 0)));
    }
  }
  std::vector<MapRow> rows;
  rows.reserve(words.size());
  for (auto& [result, patterns] : words)
    rows.push_back({Syntax::word, std::move(patterns), result});
  for (const auto& [rank, same] : wildcards) rows.insert(rows.end(), same.begin(), same.end());
  rows.insert(rows.end(), regexes.begin(), regexes.end());
  return rows;
}

/// The row's result, with the source in place of each part that its regex captures.
Text VariableResolver::with_captures(const MapRow& row, const Text& source) {
  const std::string& regex = row.patterns.front();
  Text result;
  for (const Piece& piece : parse_text(row.result)) {
    if (row.syntax != Syntax::regex || !piece.is_variable || piece.text.empty() ||
        !(base::is_digit(piece.text[0]) || sets_.regex(regex).has_group(piece.text))) {
      append(result, {piece});
    } else if (captures_all(regex)) {
      append(result, source);
    } else {
      for (const Piece& whole : source) {
        if (!whole.is_variable) continue;
        const std::string name = captured_variable(whole.text, regex);
        caveats_.insert((name == bearer_token ? "the " : "$") + name +
                        " stands for the part that a regex captures");
        // Most lists of forwarded addresses have one, which is then the part.
        result.push_back({true, name, name == whole.text && name != "http_x_forwarded_for"});
      }
      if (result.empty()) throw Untranslatable("a regex captures a part of a constant");
    }
  }
  return result;
}

Cases VariableResolver::from_map(const Directive& map, Assignments past) {
  std::string otherwise;
  sets_.budget().spend(map.block.size());
  const std::vector<MapRow> rows = rows_of(map, otherwise, caveats_);
  Cases cases;
  for (const Case& source : evaluate(parse_text(map.argument(0)), past)) {
    std::map<std::string, RequestSet> taken;  // By result.
    const auto give = [&](RequestSet requests, const MapRow& row) {
      for (const auto& [result, earlier] : taken) {
        if (row.syntax == Syntax::word) break;  // No two words match the same text.
        if (result != row.result || has_capture(row.patterns.front()))
          requests = sets_.minus(std::move(requests), earlier);
      }
      taken[row.result] = sets_.either(std::move(taken[row.result]), requests);
      if (requests = sets_.both(source.when, requests); !requests.empty())
        add(cases, requests, evaluate(with_captures(row, source.value), past));
    };
    for (const MapRow& row : rows) {
      const bool is_regex = row.syntax == Syntax::regex;
      const bool takes_all = is_regex && std::ranges::any_of(row.patterns, is_anything);
      RequestSet requests =
          takes_all ? every_request() : comparer_.matching(source.value, row.syntax, row.patterns);
      // nginx tries no regex on an empty text.
      if (takes_all || (is_regex && !comparer_.matching({}, row.syntax, row.patterns).empty()))
        requests = sets_.minus(requests, comparer_.empty(source.value));
      give(std::move(requests), row);
    }
    give(every_request(), {Syntax::literal, {""}, otherwise});
  }
  return cases;
}

Cases VariableResolver::from_geo(const Directive& geo, Assignments past) {
  sets_.budget().spend(geo.block.size());
  const std::vector<GeoLayer> layers = read_geo(geo, caveats_);
  Cases cases;
  const Text address{{true, "remote_addr"}};
  for (const Case& source :
       evaluate(geo.arguments.size() > 1 ? parse_text(geo.argument(0)) : address, past)) {
    const auto within = [&](const std::vector<base::Prefix>& networks) {
      if (source.value == address) return passing(client_in(networks));
      caveats_.insert("where geo reads a header or parameter, only a lone IPv4 address is known");
      return comparer_.matching(source.value, Syntax::regex, address_regexes(networks));
    };
    for (const GeoLayer& layer : layers) {
      const RequestSet all = layer.networks.empty() ? every_request() : within(layer.networks);
      // Unlike `map`, `geo` expands no variable in a value.
      if (layer.value.starts_with('$'))
        caveats_.insert("geo takes " + layer.value +
                        " as a constant, so its clients share a count");
      add(cases, source.when, {{sets_.minus(all, within(layer.holes)), constant(layer.value)}});
    }
  }
  return cases;
}

RequestSet VariableResolver::entering(const Directive& block, Assignments past) {
  const std::vector<std::string> words = condition_words(block);
  if (words.size() != 1 && words.size() != 3) throw Untranslatable("it looks for a file");
  std::string_view sign = words.size() == 1 ? "!=" : std::string_view(words[1]);
  const bool negated = sign.starts_with('!');
  if (negated) sign.remove_prefix(1);
  std::vector<std::string> patterns{"", "0"};
  if (words.size() == 3) patterns = {(sign == "~*" ? "(?i)" : "") + words[2]};
  if (sign == "=" && patterns[0].find('$') != std::string::npos)
    throw Untranslatable("it compares two variables");
  RequestSet requests;
  for (const Case& one : evaluate(parse_text(words[0]), past)) {
    const RequestSet holding =
        comparer_.matching(one.value, sign == "=" ? Syntax::literal : Syntax::regex, patterns);
    requests = sets_.either(std::move(requests), negated ? sets_.minus(one.when, holding)
                                                         : sets_.both(one.when, holding));
  }
  return requests;
}

}  // namespace headgate::import
