#pragma once

// The fields of any tracepoint, taken from the record that the kernel fills in for it.

#include "sessiond/kernel/system/btf.h"
#include "sessiond/kernel/system/tracefs.h"

namespace tracer::sessiond::kernel {

// The type that shows a value best. A long integer is shown in hex if it is named like an address.
tracer_type scalar_type(const Scalar& scalar, std::string_view name);

FieldAndSource describe_record_field(const Btf& btf, const FormatField& field);

Event describe_record(const Btf& btf, std::string name, Tracepoint hook, const Format& format);

}  // namespace tracer::sessiond::kernel
