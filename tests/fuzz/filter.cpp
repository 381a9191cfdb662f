// Any text is refused with an error, or gives a program on which both engines agree.

#include "tests/support/filter_subject.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using tracer::test::FilterSubject;
  try {
    const tracer::filter::Filter filter({data, size});
    const tracer::filter::Program program = FilterSubject::compile({&filter, 1});
    const FilterSubject subject;
    if (tracer::test::NativeCode(program).accepts(subject) != subject.interpreted(program)) abort();
  } catch (const tracer::Error&) {
    return 0;
  }
  return 0;
}
