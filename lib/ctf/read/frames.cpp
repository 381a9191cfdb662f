#include "lib/ctf/read/frames.h"

#include <fmt/core.h>
#include <zstd.h>

#include <memory>

namespace tracer::ctf {

Frame read_frame(std::string_view file, uint64_t offset, size_t wanted) {
  constexpr std::string_view magic = "\x28\xb5\x2f\xfd";
  constexpr uint64_t max_trusted_size = 4 * mebibyte;
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_inBuffer in{file.data() + offset, file.size() - offset, 0};
  const auto damaged = [&](std::string reason) {
    return Frame{std::min(file.find(magic, offset + 1), file.size()), std::move(reason)};
  };
  Frame frame;
  const size_t size = ZSTD_findFrameCompressedSize(in.src, in.size);
  frame.is_cut = ZSTD_isError(size) != 0;
  frame.end = frame.is_cut ? file.size() : offset + size;
  if (frame.is_cut && file.find(magic, offset + 1) != std::string_view::npos)
    return damaged(ZSTD_getErrorName(size));

  const uint64_t declared = ZSTD_getFrameContentSize(in.src, in.size);
  ZSTD_outBuffer out{nullptr, std::min({declared, max_trusted_size, uint64_t{wanted}}), 0};
  for (;; out.size = std::min({2 * out.size + 1, max_frame_size + 1, wanted})) {
    frame.storage.resize(out.size + read_slack);
    out.dst = frame.storage.data();
    const size_t left = ZSTD_decompressStream(context.get(), &out, &in);
    if (ZSTD_isError(left) != 0) return damaged(ZSTD_getErrorName(left));
    if (out.pos > max_frame_size)
      return {frame.end,
              fmt::format("it holds over {}, so use 'zstd -d' first", format_size(max_frame_size))};
    if (left == 0 || out.pos < out.size || out.pos == wanted) break;
  }
  frame.storage.resize(out.pos + read_slack);
  return frame;
}

}  // namespace tracer::ctf
