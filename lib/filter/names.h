#pragma once

#include "lib/filter/filter.h"
#include "lib/filter/syntax.h"

namespace tracer::filter {

// What a name means for one event.
struct Meaning {
  Input input;
  std::optional<uint64_t> element = {};
  std::span<const Label> labels = {};

  [[nodiscard]] bool is_text() const { return input.type == TRACER_TYPE_CHAR; }
  [[nodiscard]] bool is_real() const {
    return input.type == TRACER_TYPE_F32 || input.type == TRACER_TYPE_F64;
  }
};

std::optional<Meaning> find_name(std::string_view name, const Scope& scope);
std::string why_unknown(const std::string& text, const Scope& scope);

// Nothing if the scope lacks the name. Throws FilterError if the name cannot be used in that way.
std::optional<Meaning> look_up(const Filter& filter, const Syntax& name, const Scope& scope);

[[noreturn]] void refuse_unknown(const Filter& filter, const Syntax& name, const Scope& scope);

// The value of the label that a name or a text spells. Throws if there is none.
int64_t value_of_label(const Filter& filter, const Syntax& label, std::span<const Label> labels);

}  // namespace tracer::filter
