#pragma once

#include "lib/ctf/read/decoder.h"
#include "lib/ctf/read/record.h"

namespace tracer::ctf {

// Decodes an event from its record alone, so any thread can, at any time while its bytes last.
class EventDecoder {
 public:
  // They hold until the next call. If they are over the limits, they are empty and `error` says
  // why.
  const Contents& decode(const Record& event);

  const char* error = nullptr;

 private:
  bool decode_headers(const Record& event);

  Decoder in_;
  std::vector<Value> values_;
  Contents contents_;
};

}  // namespace tracer::ctf
