#include "gpu/binary/binary_extent.hpp"

#include <unistd.h>

#include <algorithm>

namespace stagehand {
namespace {

constexpr uint64_t kCostOfCall = 512;

}  // namespace

Result<> ReadBudget::spend(uint64_t bytes) {
  left_ -= std::min(left_, std::max(bytes, kCostOfCall));
  if (left_ == 0) return fail("the check reached its limit on reading this file");
  return {};
}

Result<Extent> Extent::part(uint64_t offset, uint64_t size) const {
  if (offset > size_ || size > size_ - offset) return fail("a record runs past the end");
  Extent inner = *this;
  inner.start_ += offset;
  inner.size_ = size;
  return inner;
}

Result<Extent> Extent::past_padding() const {
  Extent rest = *this;
  while (!rest.empty()) {
    const std::string bytes = TRY(rest.head(512));
    const size_t first = bytes.find_first_not_of('\0');
    if (first != std::string::npos) return rest.from(first);
    rest = TRY(rest.from(bytes.size()));
  }
  return rest;
}

Result<std::string> Extent::head(size_t most) const {
  const size_t wanted = std::min<uint64_t>(most, size_);
  TRY(budget_->spend(wanted));
  if (budget_->fetch) TRY(budget_->fetch(start_, wanted));
  std::string bytes(wanted, '\0');
  for (size_t done = 0; done < wanted;) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(descriptor_, bytes.data() + done, wanted - done, static_cast<off_t>(start_ + done)));
    if (count < 0) return cannot("read", "the file");
    if (count == 0) return fail("the file shrank");
    done += count;
  }
  return bytes;
}

Result<uint64_t> little_endian(std::string_view bytes, size_t offset, size_t width) {
  if (offset > bytes.size() || width > bytes.size() - offset) return fail("a header is cut short");
  uint64_t value = 0;
  while (width-- > 0) value = value << 8U | static_cast<unsigned char>(bytes[offset + width]);
  return value;
}

}  // namespace stagehand
