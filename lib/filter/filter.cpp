#include "lib/filter/filter.h"

#include <algorithm>

#include "lib/filter/syntax.h"

namespace tracer::filter {
namespace {

template <typename Visit>
void for_each_node(const Syntax& node, Visit& visit) {
  visit(node);
  for (const Syntax& operand : node.operands) for_each_node(operand, visit);
}

}  // namespace

Filter::Filter(std::string text)
    : text_(std::move(text)), syntax_(std::make_shared<Syntax>(parse(text_))) {}

std::vector<std::string> Filter::names() const {
  std::vector<std::string> names;
  auto collect = [&](const Syntax& node) {
    if (node.kind == Syntax::Kind::name && std::ranges::count(names, node.text) == 0) {
      names.push_back(node.text);
    }
  };
  for_each_node(*syntax_, collect);
  return names;
}

bool Filter::uses_duration() const { return std::ranges::count(names(), duration_name) != 0; }

std::vector<std::string> Filter::variables() const {
  std::vector<std::string> variables;
  for (const std::string& name : names()) {
    if (name.starts_with(variable_prefix)) variables.push_back(name.substr(variable_prefix.size()));
  }
  return variables;
}

void Filter::check_for_kernel() const {
  auto refuse_real = [this](const Syntax& node) {
    if (node.kind != Syntax::Kind::real) return;
    throw FilterError(text_, node.position, "the kernel has no floating point; use an integer");
  };
  for_each_node(*syntax_, refuse_real);
}

}  // namespace tracer::filter
