#include "tracer.hpp"

#include <algorithm>

#include "headgate/base/ascii.hpp"

namespace headgate::import {
namespace {

constexpr size_t max_condition_values = 1000;
constexpr size_t max_nested_steps = 100;
constexpr size_t max_redirects = 10;  // NGX_HTTP_MAX_URI_CHANGES

bool is_jump(const Directive& d) {
  return d.name == "return" || d.name == "rewrite" || d.name == "break";
}

/// The directives of the rewrite module.
std::vector<const Directive*> script_of(const Directive& block) {
  std::vector<const Directive*> steps;
  for (const Directive& d : block.block) {
    if (is_jump(d) || d.name == "set" || d.name == "if") steps.push_back(&d);
  }
  return steps;
}

/// The status for which a `return` looks up an `error_page`, or 0.
uint64_t returned_error(const Directive& step) {
  const std::string& first = step.argument(0);
  if (first.empty() || !base::is_digit(first.front())) return 302;
  const uint64_t status = whole_number(step, first);
  const bool has_text = step.arguments.size() > 1 && !step.argument(1).empty();
  return status / 100 == 3 || (status >= 400 && !has_text) ? status : 0;
}

Test methods_outside(const Directive& limit_except) {
  Test methods{Field::method};
  std::set<std::string> names;
  for (std::string name : limit_except.arguments) {
    for (char& c : name) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
    if (name.empty() || !std::ranges::all_of(name, [](char c) { return c >= 'A' && c <= 'Z'; }))
      limit_except.fail("expected methods such as GET");
    if (name == "GET") names.insert("HEAD");
    names.insert(name);
  }
  methods.values.assign(names.begin(), names.end());
  return methods;
}

}  // namespace

Coverage Tracer::trace() {
  Coverage coverage;
  if (!sets_.budget().attempt([&] { coverage = start({}); })) {
    doubt_all("its server has too many rewrites and conditions to follow, so they are left out");
    follows_ = false;
    coverage = dispatch({});
  }
  if (site_.keeps_slashes != nullptr && server_.locations.size() > 1) {
    doubt_all("Headgate merges repeated slashes, in spite of " + site_.keeps_slashes->place());
  }
  grade_hidden_locations();
  return coverage;
}

void Tracer::grade_hidden_locations() {
  for (size_t index = 1; index < server_.locations.size(); ++index) {
    const Location& location = server_.locations[index];
    if (zones_.settings(location).source != location.directive) continue;
    const bool is_inner = location.is_internal || location.kind == Location::Kind::named;
    std::string why = paths_.obstacle(index);
    if (is_inner) {
      why = entered_.contains(index) ? ""
                                     : "no request that is still uncounted is seen to reach this "
                                       "location; X-Accel-Redirect and scripts are not followed";
    }
    if (why.empty()) continue;
    for (const LimitDirective& limit : zones_.in_force(location)) zones_.caveat(limit, why);
  }
}

void Tracer::doubt(const Coverage& coverage, const std::string& why) {
  for (const auto& [counter, arrivals] : coverage) {
    for (const Checkpoint& checkpoint : arrivals.checkpoints) zones_.caveat(*checkpoint.first, why);
  }
}

void Tracer::doubt_all(const std::string& why) {
  if (doubts_.size() > 8 || !doubts_.insert(why).second) return;
  for (const Location& location : server_.locations) {
    for (const LimitDirective& limit : zones_.in_force(location)) zones_.caveat(limit, why);
  }
}

void Tracer::note_move(const Visit& visit, const std::set<std::string>& variables,
                       Caveats& caveats) {
  for (const std::string& name : variables) {
    if (visit.mover == nullptr || (name != "uri" && name != "args" && !name.starts_with("arg_") &&
                                   (name != "request_method" || !visit.after_error))) {
      continue;
    }
    caveats.insert("$" + name + " is read as the client sent it, not as the " + visit.mover->name +
                   " at " + visit.mover->place() + " leaves it");
  }
}

Coverage Tracer::start(const Visit& visit) {
  sets_.budget().spend(server_.directive->block.size() / 4);
  return run(script_of(*server_.directive), visit, whole_server, false);
}

/// Each `if` and `rewrite` takes some requests elsewhere. The others go on to the next step.
Coverage Tracer::run(std::span<const Directive* const> steps, Visit visit, size_t place,
                     bool rewritten) {
  if (++visit.depth > max_nested_steps) throw OverBudget();
  std::vector<std::pair<Condition, Coverage>> forks;
  std::optional<Coverage> rest;
  for (size_t i = 0; i < steps.size() && !rest; ++i) {
    const Directive& step = *steps[i];
    sets_.budget().spend(10 + visit.assignments.size());
    if (step.name == "set") {
      visit.assignments.push_back({&step});
    } else if (step.name == "return") {
      rest = answer(returned_error(step), place, visit);
    } else if (step.name == "break") {
      rest = finish(visit, place, false);
    } else if (step.name == "if" && std::ranges::none_of(step.block, is_jump)) {
      const size_t before = visit.assignments.size();
      for (const Directive* set : script_of(step)) {
        if (set->name == "set") visit.assignments.push_back({set, &step, before});
      }
    } else if (Condition condition = condition_of(step, visit);
               condition.requests != RequestSet()) {
      Coverage taken;
      if (step.name == "if") {
        Steps inner = script_of(step);
        if (step.find("return") == nullptr) {
          sets_.budget().spend(steps.size());
          inner.insert(inner.end(), steps.begin() + i + 1, steps.end());
        }
        Visit inside = visit;
        if (step.find("error_page") != nullptr) inside.error_pages = &step;
        taken = run(inner, std::move(inside), place, rewritten);
      } else {
        taken = rewrite(steps.subspan(i), visit, place);
      }
      if (condition.requests == every_request() && condition.caveats.empty()) {
        rest = std::move(taken);
      } else if (taken.empty() && condition.requests && !forks.empty() &&
                 forks.back().second.empty() && forks.back().first.requests) {
        Condition& earlier = forks.back().first;  // A list of redirects is one exception.
        earlier.requests = sets_.either(std::move(*earlier.requests), *condition.requests);
        earlier.caveats.merge(condition.caveats);
      } else {
        forks.emplace_back(std::move(condition), std::move(taken));
      }
    }
  }
  Coverage coverage = rest ? std::move(*rest) : finish(visit, place, rewritten);
  for (auto fork = forks.rbegin(); fork != forks.rend(); ++fork)
    coverage = choose(fork->first, std::move(fork->second), std::move(coverage), sets_);
  return coverage;
}

/// For the requests that the first of the steps matches.
Coverage Tracer::rewrite(std::span<const Directive* const> steps, Visit visit, size_t place) {
  const Directive& step = *steps.front();
  const std::string& target = step.argument(1);
  const std::string flag = step.arguments.size() > 2 ? step.argument(2) : "";
  if (flag == "permanent") return answer(301, place, visit);
  if (flag == "redirect" || target.starts_with("http://") || target.starts_with("https://") ||
      target.starts_with("$scheme")) {
    return answer(302, place, visit);
  }
  move(visit, step, target);
  if (flag.empty()) return run(steps.subspan(1), visit, place, true);
  return finish(visit, place, flag == "last");
}

Coverage Tracer::finish(const Visit& visit, size_t place, bool rewritten) {
  return place == whole_server || rewritten ? dispatch(visit) : limit(place, visit, true);
}

Condition Tracer::condition_of(const Directive& step, const Visit& visit) {
  VariableResolver resolver(site_, server_, sets_);
  Condition condition;
  try {
    if (step.name == "if") {
      condition.requests = resolver.entering(step, visit.assignments);
    } else if (const std::string& regex = step.argument(0);
               regex == "^" || regex == "^/" || regex == ".*" || regex == "(.*)" ||
               regex == "^(.*)$" || regex == "^/(.*)$") {
      condition.requests = every_request();
    } else {
      const Piece path = visit.path ? Piece{false, *visit.path} : Piece{true, "uri"};
      condition.requests = resolver.comparer().matching({path}, Syntax::regex, {regex});
      if (visit.guessed != nullptr)
        doubt_all("the path that " + visit.guessed->place() +
                  " makes is not known to later rewrites");
    }
    if (count_values(*condition.requests) > max_condition_values)
      throw Untranslatable("its list is too long to repeat in a rule");
    condition.caveats = resolver.caveats();
    note_move(visit, resolver.read(), condition.caveats);
    // A condition that seems never to hold is skipped, so its caveats would reach no limit.
    if (condition.requests->empty()) {
      for (const std::string& text : condition.caveats) doubt_all(text);
    }
  } catch (const Untranslatable& error) {
    condition.requests.reset();
    condition.caveats = {"requests count whichever way the " + step.name + " at " + step.place() +
                         " goes, because " + error.what()};
  }
  return condition;
}

Coverage Tracer::dispatch(const Visit& visit) {
  if (visit.guessed != nullptr &&
      (visit.known_bytes == 0 || !paths_.is_settled_by(visit.path->substr(0, visit.known_bytes)))) {
    doubt_all("the " + visit.guessed->name + " at " + visit.guessed->place() +
              " makes paths from variables; all are taken to go where " + *visit.path + " does");
  }
  if (visit.path) return enter(paths_.find(*visit.path), visit);

  // Locations that send the same requests to the same counter are spelled together.
  std::map<std::pair<CountedZone, RequestSet>, std::pair<std::set<size_t>, Arrivals>> groups;
  for (size_t index = 0; index < server_.locations.size(); ++index) {
    if (server_.locations[index].kind == Location::Kind::named || !paths_.takes_some(index))
      continue;
    for (const auto& [counter, arrivals] : enter(index, visit)) {
      auto& [locations, notes] = groups[{counter, arrivals.requests}];
      locations.insert(index);
      notes.add_notes(arrivals);
    }
  }
  Coverage coverage;
  for (auto& [group, members] : groups) {
    auto& [locations, arrivals] = members;
    arrivals.requests = sets_.both(paths_.requests(locations, arrivals.caveats), group.second);
    join(coverage, {{group.first, arrivals}}, sets_);
  }
  return coverage;
}

Coverage Tracer::enter(size_t index, Visit visit) {
  const Location& location = server_.locations[index];
  sets_.budget().spend(20 + visit.assignments.size() +
                       (index == 0 ? 0 : location.directive->block.size()));
  if (location.adds_slash) return {};
  if (location.is_internal && !visit.is_internal) return answer(404, index, visit);
  if (visit.trail.size() > max_redirects || !visit.trail.emplace(index, visit.path).second)
    return {};
  entered_.insert(index);
  visit.error_pages = nullptr;
  if (location.script != nullptr)
    doubt_all("the script at " + location.script->place() +
              " may first answer or change a request");
  if (index == 0) return limit(index, visit, true);
  if (!follows_)
    return location.directive->find("return") == nullptr ? limit(index, visit, true) : Coverage();
  Coverage coverage = run(script_of(*location.directive), visit, index, false);
  // The other methods get a location of their own, without the script or try_files.
  if (const Directive* guard = location.directive->find("limit_except")) {
    Condition listed{passing(methods_outside(*guard))};
    note_move(visit, {"request_method"}, listed.caveats);
    coverage = choose(listed, std::move(coverage), limit(index, visit, false), sets_);
  }
  return coverage;
}

Coverage Tracer::limit(size_t index, Visit visit, bool tries_files) {
  const Location& location = server_.locations[index];
  Coverage coverage;
  RequestSet uncounted = every_request();
  const Directive* unknown = nullptr;
  const std::set<const ZoneKey*> passed = visit.empty_keys;
  for (const LimitDirective& limit : zones_.in_force(location)) {
    const ZoneKey* key = zones_.key(limit, server_, visit.assignments);
    if (key == nullptr) unknown = limit.directive;
    if (key == nullptr || passed.contains(key)) continue;
    visit.empty_keys.insert(key);
    Arrivals& arrivals = coverage[{shape_of(limit, zones_.settings(location)), key}];
    arrivals.requests = every_request();
    arrivals.checkpoints.emplace(&limit, &location);
    note_move(visit, key->variables, arrivals.caveats);
    uncounted = sets_.both(uncounted, key->empty);
  }
  if (uncounted.empty() || !follows_) return coverage;
  const Coverage onward = serve(index, visit, tries_files);
  if (unknown == nullptr) {
    join(coverage, choose({uncounted}, onward, {}, sets_), sets_);
  } else {
    doubt(onward,
          "it also counts requests for which the limit at " + unknown->place() + " has no key");
  }
  return coverage;
}

}  // namespace headgate::import
