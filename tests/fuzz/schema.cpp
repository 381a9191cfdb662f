// Any bytes are refused with an error, or give an event type whose names cannot escape the
// metadata.

#include "lib/base/error.h"
#include "tests/fuzz/metadata_check.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tracer::Schema schema;
  try {
    schema = tracer::Schema::decode({data, size});
  } catch (const tracer::Error&) {
    return 0;
  }
  tracer::test::require(schema.info().fields.size() == schema.fields.size(),
                        "all fields are listed");
  tracer::test::check_metadata(schema);
  return 0;
}
