#pragma once

// Expressions written with C's operators.

#include "sessiond/kernel/model/event.h"

namespace tracer::sessiond::kernel {

// An expression, or a number that stands for a constant one.
struct Term : Expression {
  Term(Expression expression) : Expression(std::move(expression)) {}
  Term(int64_t value) : Expression(constant(value)) {}
};

inline Expression operator+(const Term& left, const Term& right) {
  return Expression::of(Expression::Kind::add, {left, right});
}
inline Expression operator-(const Term& left, const Term& right) {
  return Expression::of(Expression::Kind::subtract, {left, right});
}
inline Expression operator*(const Term& left, const Term& right) {
  return Expression::of(Expression::Kind::multiply, {left, right});
}
inline Expression operator&(const Term& left, const Term& right) {
  return Expression::of(Expression::Kind::bit_and, {left, right});
}
inline Expression operator|(const Term& left, const Term& right) {
  return Expression::of(Expression::Kind::bit_or, {left, right});
}
inline Expression operator<<(const Term& left, const Term& right) {
  return Expression::of(Expression::Kind::shift_left, {left, right});
}
inline Expression operator>>(const Term& left, const Term& right) {
  return Expression::of(Expression::Kind::shift_right, {left, right});
}
inline Expression is_equal(const Term& left, const Term& right) {
  return Expression::of(Expression::Kind::equal, {left, right});
}
inline Expression is_below(const Term& left, const Term& right) {
  return Expression::of(Expression::Kind::below, {left, right});
}
inline Expression choose(const Term& condition, const Term& if_set, const Term& if_zero) {
  return Expression::of(Expression::Kind::select, {condition, if_set, if_zero});
}
inline Expression note(const Term& index) {
  return Expression::of(Expression::Kind::note, {index});
}
inline Expression set_note(const Term& index, const Term& value) {
  return Expression::of(Expression::Kind::set_note, {index, value});
}

}  // namespace tracer::sessiond::kernel
