#include "lib/filter/application.h"

#include "lib/schema/contexts.h"

namespace tracer::filter {
namespace {

uint32_t context_offset(size_t index) {
  uint32_t offset = 0;
  for (const UserContext& context : std::span(user_contexts).first(index)) offset += context.size;
  return offset;
}

uint32_t argument_offset(const Schema& event, size_t index) {
  uint32_t offset = 0;
  for (const Field& field : std::span(event.fields).first(index)) {
    offset += field.shape == TRACER_SHAPE_SCALAR ? field.element_size() : sizeof(tracer_slice);
  }
  return offset;
}

}  // namespace

Scope application_scope(const Schema& event, std::span<const std::string> variables) {
  return {&event, user_context_fields(), variables};
}

Program place_in_application(Program program, const Schema& event) {
  for (Input& input : program.inputs) {
    if (input.origin == Origin::field) input.index = argument_offset(event, input.index);
    if (input.origin == Origin::context) input.index = context_offset(input.index);
    if (input.origin == Origin::cpu) input.index = context_offset(user_contexts.size());
  }
  return program;
}

}  // namespace tracer::filter
