#include "log.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace headgate::limit {

Log::Log(Chunks& chunks, State state) : chunks_(chunks), head_(std::bit_cast<Head>(state)) {}

State Log::state() const { return std::bit_cast<State>(head_); }

template <class Visit>
void Log::each_older_run(Visit visit) const {
  if (head_.last_chunk == 0) return;
  uint32_t index = head_.last_chunk;
  do {
    index = chunks_[index].next;
    Chunk& chunk = chunks_[index];
    for (unsigned run = chunk.begin; run < chunk.end; ++run) {
      if (!visit(chunk.at_ns[run], chunk.tokens[run])) return;
    }
  } while (index != head_.last_chunk);
}

int64_t Log::tokens_after(int64_t horizon_ns) const {
  if (head_.tokens == 0 || head_.newest_ns <= horizon_ns) return 0;
  int64_t left = head_.tokens;
  each_older_run([&](int64_t at_ns, uint16_t tokens) {
    if (at_ns <= horizon_ns) left -= tokens;
    return at_ns <= horizon_ns;
  });
  return left;
}

int64_t Log::time_before_last(int64_t later) const {
  int64_t found_ns = head_.newest_ns;
  int64_t left = head_.tokens;
  each_older_run([&](int64_t at_ns, uint16_t tokens) {
    left -= tokens;
    if (left <= later) found_ns = at_ns;
    return left > later;
  });
  return found_ns;
}

bool Log::retire_newest() {
  if (head_.last_chunk == 0 || chunks_[head_.last_chunk].end == Chunk{}.at_ns.size()) {
    const uint32_t fresh = chunks_.take();
    if (fresh == 0) return false;
    chunks_[fresh] = {.next = fresh};
    if (head_.last_chunk != 0) std::swap(chunks_[fresh].next, chunks_[head_.last_chunk].next);
    head_.last_chunk = fresh;
  }
  Chunk& chunk = chunks_[head_.last_chunk];
  chunk.at_ns[chunk.end] = head_.newest_ns;
  chunk.tokens[chunk.end++] = head_.newest_tokens;
  head_.newest_tokens = 0;
  return true;
}

void Log::append(int64_t tokens, int64_t at_ns) {
  if (head_.newest_tokens > 0 && at_ns > head_.newest_ns && !retire_newest()) {
    chunks_.merges.fetch_add(1, std::memory_order_relaxed);
  }
  // Only forced charges come near this, by when the log holds several times any limit.
  tokens = std::min<int64_t>(tokens, std::numeric_limits<uint16_t>::max() - head_.tokens);
  // After a restart of the machine, saved times are below zero.
  head_.newest_ns = head_.tokens == 0 ? at_ns : std::max(head_.newest_ns, at_ns);
  head_.newest_tokens += tokens;
  head_.tokens += tokens;
}

void Log::remove(int64_t tokens, int64_t at_ns) {
  at_ns = std::min(at_ns, head_.newest_ns);
  const bool only_newest = head_.last_chunk == 0 || at_ns == head_.newest_ns;
  if (only_newest && tokens <= head_.newest_tokens) {
    head_.newest_tokens -= tokens;
    head_.tokens -= tokens;
    return;
  }
  // The log is written anew, so that refunds leave no empty runs to pile up.
  Log rest(chunks_, 0);
  const auto keep = [&](int64_t run_ns, int64_t run) {
    const int64_t gone = run_ns >= at_ns ? std::min(run, tokens) : 0;
    tokens -= gone;
    if (run > gone) rest.append(run - gone, run_ns);
    return true;
  };
  each_older_run(keep);
  keep(head_.newest_ns, head_.newest_tokens);
  expire(std::numeric_limits<int64_t>::max());
  head_ = rest.head_;
}

void Log::copy_runs(std::vector<Run>& runs) const {
  const auto read = [&](uint32_t index, Chunk& chunk) {
    if (index != 0 && index < chunks_.end()) unlocked_copy(chunk, chunks_[index]);
  };
  Chunk chunk{};
  read(head_.last_chunk, chunk);
  for (size_t left = max_chunks; left > 0 && chunk.next != 0; --left) {
    const uint32_t index = chunk.next;
    read(index, chunk);
    for (size_t run = chunk.begin; run < std::min<size_t>(chunk.end, chunk.at_ns.size()); ++run) {
      runs.push_back({chunk.at_ns[run], chunk.tokens[run]});
    }
    if (index == head_.last_chunk) break;
  }
  if (head_.newest_tokens > 0) runs.push_back({head_.newest_ns, head_.newest_tokens});
}

State Log::without_chunks() const {
  return std::bit_cast<State>(Head{head_.newest_ns, 0, head_.tokens, head_.tokens});
}

void Log::expire(int64_t horizon_ns) {
  while (head_.last_chunk != 0) {
    const uint32_t first = chunks_[head_.last_chunk].next;
    Chunk& chunk = chunks_[first];
    for (; chunk.begin < chunk.end; ++chunk.begin) {
      if (chunk.at_ns[chunk.begin] > horizon_ns) return;
      head_.tokens -= chunk.tokens[chunk.begin];
    }
    chunks_[head_.last_chunk].next = chunk.next;
    if (first == head_.last_chunk) head_.last_chunk = 0;
    chunks_.give(first);
  }
  if (head_.newest_ns <= horizon_ns) head_ = {};
}

}  // namespace headgate::limit
