// How a request that no limit has counted gets from one location to another.
#include <algorithm>

#include "headgate/base/ascii.hpp"
#include "tracer.hpp"

namespace headgate::import {
namespace {

/// Stands for any name, so it should be the start of no location's.
constexpr std::string_view example_name = "qx";

std::string named(const Directive& directive) {
  return "the " + directive.name + " at " + directive.place();
}

/// Whether a regex could match a folder's index file by some part of its name.
bool may_match_name(const std::string& regex, const std::string& name) {
  const std::string file = '/' + base::to_lower(name);
  RegexParts parts(regex);
  // What may be empty at the end asks for nothing.
  while (!parts.elements.empty() && !parts.has_alternatives()) {
    const std::string& last = parts.elements.back();
    const bool takes_rest =
        last == "$" && parts.elements.size() > 1 &&
        (parts.elements.end()[-2] == ".*" || parts.elements.end()[-2] == "(.*)");
    if (!takes_rest && last != ".*" && last != "(.*)") break;
    parts.elements.pop_back();
  }
  for (const std::string& form : outlines(parts.join(0, parts.elements.size()))) {
    const std::string ending = base::to_lower(form.substr(form.rfind(any_text) + 1));
    for (size_t size = 2; size <= file.size(); ++size) {
      const std::string_view start = std::string_view(file).substr(0, size);
      if (start.ends_with(ending) || ending.ends_with(start)) return true;
    }
  }
  return false;
}

std::vector<std::pair<const Directive*, std::string>> index_names(const Location& location) {
  if (location.index == nullptr) return {{location.directive, "index.html"}};
  std::vector<std::pair<const Directive*, std::string>> names;
  for (const Directive& directive : location.index->block) {
    if (directive.name != "index") continue;
    for (const std::string& name : directive.arguments) names.emplace_back(&directive, name);
  }
  return names;
}

}  // namespace

const Directive* find_error_page(const Directive* block, uint64_t status) {
  if (block == nullptr) return nullptr;
  const auto found = std::ranges::find_if(block->block, [&](const Directive& directive) {
    return directive.name == "error_page" && directive.has_argument(std::to_string(status));
  });
  return found == block->block.end() ? nullptr : &*found;
}

void Tracer::move(Visit& visit, const Directive& mover, const std::string& target) {
  visit.is_internal = true;
  visit.mover = &mover;
  const Text text =
      parse_text(target.substr(0, std::min(target.find('?'), target.find("$is_args"))));
  if (text == Text{{true, "uri"}}) return;
  std::string path;
  const Directive* guessed = nullptr;
  for (const Piece& piece : text) {
    const bool is_known = piece.text == "uri" && visit.path && visit.guessed == nullptr;
    if (piece.is_variable && !is_known && guessed == nullptr) {
      guessed = &mover;
      visit.known_bytes = path.size();
    }
    path += !piece.is_variable            ? piece.text
            : is_known                    ? *visit.path
            : piece.text.ends_with("uri") ? '/' + std::string(example_name)
                                          : std::string(example_name);
  }
  visit.path = path.starts_with('/') ? path : '/' + path;
  visit.guessed = guessed;
}

Coverage Tracer::redirect(const Directive& mover, const std::string& target, Visit visit) {
  if (!target.starts_with('@')) {
    move(visit, mover, target);
    return start(visit);
  }
  if (target.find('$') != target.npos)
    doubt_all(named(mover) + " names its location by a variable");
  const size_t index = paths_.find(target);
  visit.is_internal = true;
  return index == 0 ? Coverage() : enter(index, std::move(visit));
}

/// For requests that nginx itself answers with this status.
Coverage Tracer::answer(uint64_t status, size_t place, Visit visit) {
  const Location& location = server_.locations[place == whole_server ? 0 : place];
  const Directive* block = visit.error_pages != nullptr ? visit.error_pages : location.error_pages;
  if (block == nullptr || visit.after_error || !follows_ || status == close_without_reply)
    return {};
  sets_.budget().spend(block->block.size() / 4);
  const Directive* page = find_error_page(block, status);
  if (page == nullptr || page->arguments.back().find_first_of("/@$") != 0) return {};
  if (location.directive->find("recursive_error_pages") != nullptr ||
      server_.directive->find("recursive_error_pages") != nullptr) {
    doubt_all("only a request's first error_page is followed");
  }
  visit.after_error = true;
  return redirect(*page, page->arguments.back(), std::move(visit));
}

Coverage Tracer::serve(size_t index, const Visit& visit, bool tries_files) {
  const Location& location = server_.locations[index];
  const Directive* tries = tries_files ? location.directive->find("try_files") : nullptr;
  Coverage coverage;
  bool opens_folders = true;
  if (tries != nullptr && tries->arguments.size() > 1) {
    const std::string& last = tries->arguments.back();
    opens_folders = std::any_of(tries->arguments.begin(), tries->arguments.end() - 1,
                                [](const std::string& file) { return file.ends_with('/'); });
    if (!last.starts_with('=')) {
      const Condition missing{.caveats = {"requests for files that exist count too; in nginx " +
                                          named(*tries) + " serves those without this limit"}};
      coverage = choose(missing, redirect(*tries, last, visit), {}, sets_);
    }
  }
  if (opens_folders && !location.has_handler) join(coverage, by_index(index, visit), sets_);
  join(coverage, by_error(index, visit), sets_);

  const Directive* auth =
      location.auth_request == nullptr ? nullptr : location.auth_request->find("auth_request");
  if (auth != nullptr && auth->argument(0) != "off") {
    doubt(redirect(*auth, auth->argument(0), visit),
          "in nginx it also counts the subrequests of " + named(*auth));
  }
  return coverage;
}

/// An error page that takes over from a missing file is how some sites reach their application, so
/// its requests are counted. Any other is met by few requests, which are left uncounted.
Coverage Tracer::by_error(size_t index, const Visit& visit) {
  const Location& location = server_.locations[index];
  Coverage coverage;
  if (location.error_pages == nullptr) return coverage;
  sets_.budget().spend(location.error_pages->block.size() / 4);
  for (const Directive& page : location.error_pages->block) {
    if (page.name != "error_page" || page.arguments.size() < 2) continue;
    const auto can_happen = [](const std::string& word) {
      return word.size() == 3 && base::is_digit(word[0]) && word != "418" && word != "429";
    };
    const auto code = std::ranges::find_if(page.arguments, can_happen);
    if (code == page.arguments.end()) continue;
    const bool takes_over = page.arguments.back().starts_with('@') ||
                            page.arguments.end()[-2] == "=" || page.has_argument("=200");
    if (takes_over && page.has_argument("404") && !location.has_handler) {
      const Condition missing{.caveats = {"requests for files that exist count too; in nginx only "
                                          "the others reach it, through " +
                                          named(page)}};
      join(coverage, choose(missing, answer(404, index, visit), {}, sets_), sets_);
    } else {
      doubt(answer(whole_number(page, *code), index, visit),
            "in nginx it also counts requests that fail elsewhere and come through " + named(page));
    }
  }
  return coverage;
}

/// Folders that the file's locations name, and that this location takes.
const std::vector<std::string>& Tracer::folders_in(size_t index) {
  if (!folders_.empty()) return folders_[index];
  std::set<std::string> folders{"/"};
  for (const Location& location : server_.locations) {
    if (location.adds_slash) continue;
    const bool is_regex = location.kind == Location::Kind::regex;
    for (std::string path : is_regex ? outlines(location.text) : std::vector{location.text}) {
      path.resize(std::min(path.find_first_of(std::string{any_text, '*'}), path.size()));
      if (!path.starts_with('/') || path.find("//") != path.npos || path.find("/.") != path.npos)
        continue;
      folders.insert(path.substr(0, path.rfind('/') + 1));
      if (!path.ends_with('/') && location.kind != Location::Kind::exact)
        folders.insert(path + '/');
    }
  }
  for (const std::string& folder : folders) folders_[paths_.find(folder)].push_back(folder);
  return folders_[index];
}

/// Regexes cannot be tried on every folder, so one that no example reached is not ruled out.
void Tracer::doubt_index(const Directive& mover, const std::string& name, const Coverage& counted,
                         const Visit& visit) {
  if (!doubted_indexes_.insert(name + ' ' + mover.place()).second) return;
  for (size_t index = 1; index < server_.locations.size(); ++index) {
    const Location& location = server_.locations[index];
    if (location.kind != Location::Kind::regex) continue;
    sets_.budget().spend(location.text.size());
    if (!may_match_name(location.text, name)) continue;
    Visit moved = visit;
    move(moved, mover, '/' + name);
    Coverage coverage = enter(index, moved);
    std::erase_if(coverage, [&](const auto& entry) { return counted.contains(entry.first); });
    doubt(coverage, "in nginx a folder may also reach it, as its " + name);
  }
}

Coverage Tracer::by_index(size_t index, const Visit& visit) {
  Coverage coverage;
  if (visit.path && !visit.path->ends_with('/')) return coverage;
  for (const auto& [mover, name] : index_names(server_.locations[index])) {
    const auto opening = [&, &from = *mover, &file = name](const std::string& folder) {
      return redirect(from, file.starts_with('/') ? file : folder + file, visit);
    };
    Coverage opened;
    if (visit.path) {
      opened = opening(*visit.path);
    } else {
      for (const std::string& folder : folders_in(index)) {
        const std::string inner = folder + std::string(example_name) + '/';
        const Coverage below = paths_.find(inner) == index ? opening(inner) : Coverage();
        opened =
            choose({passing({Field::path, "", {}, {folder, folder + "*/"}})}, below, opened, sets_);
        if (Coverage own = opening(folder); !own.empty() || !below.empty())
          opened = choose({passing({Field::path, "", {}, {folder}})}, own, opened, sets_);
      }
      doubt_index(*mover, name, opened, visit);
    }
    const Condition opens{passing({Field::method, "", {}, {"GET", "HEAD", "POST"}}),
                          {"a path that ends in / counts as a request for its " + name +
                           "; in nginx, only if that file is the folder's index"}};
    join(coverage, choose(opens, opened, {}, sets_), sets_);
  }
  return coverage;
}

}  // namespace headgate::import
