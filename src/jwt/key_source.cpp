#include "headgate/jwt/key_source.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "fetch.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::jwt {
namespace {

// A file is read so often, and a URL. Tokens that no key fits shorten that to the least interval.
constexpr base::Duration file_interval = std::chrono::seconds(1);
constexpr base::Duration least_file_interval = std::chrono::milliseconds(20);
constexpr base::Duration url_interval = std::chrono::minutes(1);
constexpr base::Duration least_url_interval = std::chrono::seconds(2);
constexpr base::Duration longest_wait_for_load = std::chrono::milliseconds(500);

static_assert(2 * (max_keys + 1) < KeySource::serial_places, "room for an old set and a new one");

}  // namespace

KeySource::KeySource(config::Jwt settings, const KeySource* earlier)
    : settings_(std::move(settings)),
      attempts_(settings_.keys_url.empty() ? 1 : 0),
      failures_(earlier != nullptr ? earlier->failures() : 0),
      keys_(std::make_shared<std::vector<SigningKey>>()) {
  put_in_force({});
  try {
    if (!settings_.keys_file.empty()) take(read_key_file(settings_.keys_file));
  } catch (const base::BadInput& error) {
    throw base::BadInput(place() + ": " + error.what());
  }
  if (earlier == nullptr || settings_.keys_url.empty()) return;
  const std::lock_guard lock(earlier->mutex_);
  if (earlier->settings_.keys_url == settings_.keys_url && !earlier->text_.empty()) {
    take(earlier->text_);
  }
}

std::string KeySource::place() const {
  const std::string& url = settings_.keys_url;
  // A URL's user, password and query may be secrets.
  std::string shown = url.empty() ? settings_.keys_file : url.substr(0, url.find('?'));
  const size_t host = std::string_view("https://").size();
  if (const size_t at = url.find('@'); at < url.find_first_of("/?", host)) {
    shown.erase(host, at + 1 - host);
  }
  return "jwt.keys: " + base::printable(shown);
}

base::Duration KeySource::least_interval() const {
  return settings_.keys_url.empty() ? least_file_interval : least_url_interval;
}

KeySource::Keys KeySource::keys() const {
  const std::lock_guard lock(mutex_);
  return keys_;
}

void KeySource::take(const std::string& text) {
  std::vector<SigningKey> keys = parse_keys(text);
  if (!settings_.keys_url.empty()) {
    // Whoever can fetch a secret can sign with it.
    std::erase_if(keys,
                  [](const SigningKey& key) { return key.algorithm == SignatureAlgorithm::hs256; });
    if (keys.empty()) throw base::BadInput("it holds only secrets, which a URL cannot keep");
  }
  put_in_force(std::move(keys));
  text_ = text;
}

// A key that stays keeps its serial, so the tokens that it signed stay cached.
void KeySource::put_in_force(std::vector<SigningKey> keys) {
  if (!settings_.secret.empty()) keys.push_back({.material = settings_.secret});
  Serials serials{};
  for (SigningKey& key : keys) {
    const auto kept = std::ranges::find_if(*keys_, [&](const SigningKey& old) {
      return std::tie(old.algorithm, old.id, old.material) ==
             std::tie(key.algorithm, key.id, key.material);
    });
    key.serial = kept != keys_->end() ? kept->serial : 0;
    while (key.serial == 0) {
      const size_t at = ++last_serial_ % serial_places;
      if (serials_[at] == 0 && serials[at] == 0) key.serial = last_serial_;
    }
    serials[key.serial % serial_places] = key.serial;
  }
  std::ranges::copy(serials, serials_.begin());
  ++version_;
  keys_ = std::make_shared<std::vector<SigningKey>>(std::move(keys));
}

void KeySource::copy_changed_serials(uint64_t& version, Serials& serials) const {
  version = version_;
  std::ranges::copy(serials_, serials.begin());
}

void KeySource::load(const std::stop_token& stop) {
  std::unique_lock lock(mutex_, std::defer_lock);
  try {
    const std::string text = settings_.keys_url.empty()
                                 ? read_key_file(settings_.keys_file)
                                 : download_keys(settings_.keys_url, settings_.ca_file, stop);
    lock.lock();
    if (text != text_ || text_.empty() || !complaint_.empty()) {
      take(text);
      spdlog::info("{}: {} in force", place(),
                   keys_->size() == 1 ? "1 key" : std::to_string(keys_->size()) + " keys");
    }
    complaint_.clear();
  } catch (const base::BadInput& error) {
    if (!lock) lock.lock();
    ++failures_;
    if (std::exchange(complaint_, error.what()).empty() && !stop.stop_requested()) {
      spdlog::warn("{}: {}; {}", place(), complaint_,
                   text_.empty() ? "its tokens count as missing keys until it can be read"
                                 : "the last good keys stay in force");
    }
  }
  loaded_at_ = std::chrono::steady_clock::now();
  is_hurried_ = false;
  ++attempts_;
}

void KeySource::follow(const std::stop_token& stop, const std::function<void()>& after_load) {
  if (settings_.keys_file.empty() && settings_.keys_url.empty()) return;
  while (!stop.stop_requested()) {
    load(stop);
    after_load();
    std::unique_lock lock(mutex_);
    hurried_.wait_until(lock, stop, loaded_at_ + least_interval(), [] { return false; });
    if (text_.empty()) continue;
    const base::Duration interval = settings_.keys_url.empty() ? file_interval : url_interval;
    hurried_.wait_until(lock, stop, loaded_at_ + interval, [this] { return is_hurried_; });
  }
}

bool KeySource::hurry() {
  if (settings_.keys_file.empty() && settings_.keys_url.empty()) return false;
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_hurried_, true)) hurried_.notify_one();
  // A source that has just failed is not worth holding a request for.
  const base::Duration wait = loaded_at_ + least_interval() - std::chrono::steady_clock::now();
  return is_unloaded() || (complaint_.empty() && wait <= longest_wait_for_load);
}

}  // namespace headgate::jwt
