#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace headgate::flow {

/// The lasting effect of the edits that both ends are past.
struct Shift {
  uint32_t inserted = 0;  ///< Into the server's stream.
  uint32_t cut = 0;       ///< From the client's.
};

/// An insertion stands before the server's byte `at`. A cut takes the client's bytes from `at` on.
struct Edit {
  uint32_t at;
  uint32_t size : 31;
  /// An insertion that is a whole reply. The server may have no byte at `at` to retransmit it with.
  uint32_t stands_alone : 1;
};

/// Edits in the order of their stream, kept while a retransmission could still meet them.
class Edits {
 public:
  static constexpr size_t capacity = 16;

  [[nodiscard]] std::span<const Edit> all() const { return {edits_.data(), size_}; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  void push_back(Edit edit) { edits_[size_++] = edit; }
  Edit& back() { return edits_[size_ - 1]; }
  void pop_front();

 private:
  uint32_t size_ = 0;
  std::array<Edit, capacity> edits_;
};

/// Translates between what the two ends count, once their streams differ.
class Splice {
 public:
  Splice(Shift shift, std::span<const Edit> insertions, std::span<const Edit> cuts)
      : shift_(shift), insertions_(insertions), cuts_(cuts) {}

  /// The server's byte `seq` as the client numbers it, after anything inserted before it.
  [[nodiscard]] uint32_t seq_to_client(uint32_t seq) const;
  /// The client's byte `seq` as the server numbers it; of a cut byte, the next that is not.
  [[nodiscard]] uint32_t seq_to_server(uint32_t seq) const;

  /// An acknowledgment, or a SACK block's right edge. One inside an insertion stops before it.
  [[nodiscard]] uint32_t ack_to_server(uint32_t ack) const;
  /// An acknowledgment, or a SACK block's left edge. One that reaches a cut covers it.
  [[nodiscard]] uint32_t ack_to_client(uint32_t ack) const;

  /// A block that misses part of an insertion must not claim the byte that carries it.
  [[nodiscard]] uint32_t sack_left_to_server(uint32_t left) const;
  [[nodiscard]] uint32_t sack_right_to_client(uint32_t right) const {
    return ack_to_client(right - 1) + 1;
  }

  [[nodiscard]] std::span<const Edit> insertions() const { return insertions_; }
  [[nodiscard]] std::span<const Edit> cuts() const { return cuts_; }
  /// Where one of insertions() starts, as the client numbers it.
  [[nodiscard]] uint32_t start_of(const Edit& insertion) const;

 private:
  Shift shift_;
  std::span<const Edit> insertions_;
  std::span<const Edit> cuts_;
};

/// Takes more of the client's bytes out. They must lie past all earlier cuts.
void add_cut(Edits& cuts, uint32_t at, uint32_t size);

/// Fold into the shift the edits that an acknowledgment, as the client numbers it, has passed.
/// A late retransmission is then numbered wrongly, but only within what its receiver already has.
void settle_insertions(Edits& insertions, uint32_t& inserted, uint32_t ack_from_client);
void settle_cuts(Edits& cuts, uint32_t& cut, uint32_t ack_to_client);

}  // namespace headgate::flow
