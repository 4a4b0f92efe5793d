#include "headgate/http/fields.hpp"

namespace headgate::http {

FieldName::FieldName(std::string_view name) : lower_(base::to_lower(name)) {
  for (const char c : lower_) {
    const uint8_t fold = c >= 'a' && c <= 'z' ? 0x20 : 0;
    fold_ += static_cast<char>(fold);
    tail_ = tail_ >> 8 | uint64_t{static_cast<uint8_t>(c)} << 56;
    tail_fold_ = tail_fold_ >> 8 | uint64_t{fold} << 56;
    tail_mask_ = tail_mask_ >> 8 | uint64_t{0xff} << 56;
  }
}

}  // namespace headgate::http
