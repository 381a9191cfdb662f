#pragma once

// How an event under LTTng's name and fields follows from one of the kernel's tracepoints.

#include <functional>
#include <map>

#include "sessiond/kernel/system/btf.h"
#include "sessiond/kernel/system/tracefs.h"

namespace tracer::sessiond::kernel {

// The names that a fast path's fields may use: a tracepoint's parameters or its record's fields,
// and "current".
class Scope {
 public:
  Scope(const Btf& btf, std::map<std::string, Parameter> names);

  // Evaluates "name", "*name" (8 bytes) or "name->path". Of alternatives that are joined by '|',
  // the first that this kernel has is taken. Throws if it has none.
  Expression operator()(std::string_view paths) const;

  [[nodiscard]] const Btf& btf() const { return btf_; }

 private:
  [[nodiscard]] std::optional<Expression> find(std::string_view path) const;

  const Btf& btf_;
  std::map<std::string, Parameter> names_;
};

// A path, or a function for what a path cannot say.
using Origin = std::variant<std::string, std::function<Source(const Scope&)>>;

struct FastField {
  Field field;
  Origin from_parameters;
  std::optional<Origin> from_record = {};  // by default the record's field of the same name
};

struct FastPath {
  std::string name;
  std::string tracepoint;
  // The leading parameters, such as "preempt, task_struct* prev", with a type for those that point
  // to a struct. Empty if the fields can be had only from the record.
  std::string prototype = {};
  std::vector<FastField> fields = {};  // if empty, those of the record
  std::string subject = {};            // the parameter that is the task that the event is about
  bool is_preemptible = false;         // it fires, about the current task, with preemption on
  void (*refine)(Event&, const Scope&) = nullptr;  // for what else decides if it is recorded

  // Each gives nothing where this kernel lacks something that the fields need.
  [[nodiscard]] std::optional<Event> from_parameters(const Btf& btf) const;
  [[nodiscard]] std::optional<Event> from_record(const Btf& btf, const Format& format) const;
};

// By the kernel's name for the tracepoint. Null if it has none.
const FastPath* find_fast_path(const std::string& tracepoint);

}  // namespace tracer::sessiond::kernel
