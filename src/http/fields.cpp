#include "headgate/http/fields.hpp"

#include <algorithm>

namespace headgate::http {

FieldName::FieldName(std::string_view name) : lower_(base::to_lower(name)) {
  for (const char c : lower_) {
    const uint8_t fold = c >= 'a' && c <= 'z' ? 0x20 : 0;
    fold_ += static_cast<char>(fold);
    tail_ = tail_ >> 8 | uint64_t{static_cast<uint8_t>(c)} << 56;
    tail_fold_ = tail_fold_ >> 8 | uint64_t{fold} << 56;
    tail_mask_ = tail_mask_ >> 8 | uint64_t{0xff} << 56;
  }
  if (lower_.size() > 8) {
    lead_ = base::load<uint64_t>(lower_.data());
    lead_fold_ = base::load<uint64_t>(fold_.data());
  }
  has_underscore_ = lower_.find('_') != std::string::npos;
  if (lower_.size() < 3 || lower_[0] == '_' || lower_[2] == '_') return;
  tag_.fill(FieldIndex::tag_of(lower_.data()) & FieldIndex::tag_bits);
  tag_mask_.fill(FieldIndex::tag_bits);
}

bool FieldName::names_with_dashes(std::string_view line) const {
  const auto fits = [](char wanted, char sent) {
    return wanted == base::to_lower(sent) || (wanted == '_' && sent == '-');
  };
  const size_t size = lower_.size();
  return line.size() > size && line[size] == ':' &&
         std::equal(lower_.begin(), lower_.end(), line.begin(), fits);
}

}  // namespace headgate::http
