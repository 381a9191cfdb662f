#pragma once

#include <string_view>

#include "lib/base/fd.h"
#include "lib/filter/instruction.h"
#include "sessiond/kernel/bpf/generator.h"

namespace tracer::sessiond::bpf {

// Where filters look at texts, which are too long for a program's stack: a few buffers for each
// CPU.
class TextBuffers {
 public:
  // They are made for the first filter that needs them.
  int fd();

 private:
  Fd array_;
};

// The code for a filter's texts. It works on one at a time, the subject, in a buffer that it takes
// at first use. `held` is that buffer, or 0.
class TextCode {
 public:
  TextCode(Generator& code, TextBuffers& buffers);

  void take_buffer(Label if_none);
  void release_buffer();

  // Reads the text as a record would.
  void read_subject(const filter::Input& input, const kernel::Source& source);

  void match(std::string_view pattern, Label if_not);
  void compare_with(const filter::Input& input, const kernel::Source& source, Label if_unequal);

 private:
  void read(const filter::Input& input, const kernel::Source& source, int64_t place);
  void expect(Address text, std::string_view bytes, Label if_not);
  void search(Label if_absent);

  Generator& code_;
  TextBuffers& buffers_;
  Address first_;
  Address second_;
};

}  // namespace tracer::sessiond::bpf
