#include "gpu/binary/offload_unpack.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

namespace stagehand {
namespace {

constexpr size_t kBlock = 16384;

struct Step {
  size_t consumed;
  size_t produced;
  bool ended;
};

// `step` decompresses some of its first argument into its second.
template <class Stepper>
Result<Unpacked> drive(Extent packed, size_t keep, Unpack how_far, Stepper step) {
  Unpacked unpacked;
  std::string input;
  std::string output(kBlock, '\0');
  for (;;) {
    if (input.empty()) {
      input = TRY(packed.head(kBlock));
      packed = TRY(packed.from(input.size()));
    }
    const Step done = TRY(step(input, output));
    TRY(packed.budget().spend(done.produced));
    input.erase(0, done.consumed);
    unpacked.consumed += done.consumed;
    unpacked.head.append(output, 0, std::min(done.produced, keep - unpacked.head.size()));
    if (done.ended || (how_far == Unpack::head && unpacked.head.size() == keep)) return unpacked;
    if (done.consumed == 0 && done.produced == 0) return fail("compressed data is cut short");
  }
}

Result<Unpacked> unpack_zlib(Extent packed, size_t keep, Unpack how_far) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) return fail("cannot start zlib");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  return drive(packed, keep, how_far, [&](std::string_view in, std::string& out) -> Result<Step> {
    stream.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream.avail_in = in.size();
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = out.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) return fail("zlib data is damaged");
    return Step{in.size() - stream.avail_in, out.size() - stream.avail_out, status == Z_STREAM_END};
  });
}

// libzstd itself refuses a window over 128 MiB.
Result<Unpacked> unpack_zstd(Extent packed, size_t keep, Unpack how_far) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> stream(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!stream) return fail("cannot start zstd");
  return drive(packed, keep, how_far, [&](std::string_view in, std::string& out) -> Result<Step> {
    ZSTD_inBuffer source{in.data(), in.size(), 0};
    ZSTD_outBuffer target{out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(stream.get(), &target, &source);
    if (ZSTD_isError(status) != 0) return fail("zstd data is damaged");
    return Step{source.pos, target.pos, status == 0};
  });
}

}  // namespace

Result<Unpacked> unpack(Extent packed, Compression compression, size_t keep, Unpack how_far) {
  return compression == Compression::zlib ? unpack_zlib(packed, keep, how_far)
                                          : unpack_zstd(packed, keep, how_far);
}

}  // namespace stagehand
