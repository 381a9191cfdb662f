#pragma once

#include "libtracer/event_table.h"

namespace tracer::library {

// All that one daemon has given this process, and the targets that are made of it.
class Grants {
 public:
  void init(uint32_t link, EventTable& events) {
    link_ = link;
    events_ = &events;
  }

  [[nodiscard]] bool empty() const { return all_.empty(); }

  template <typename Granted>
  [[nodiscard]] Granted* find(uint64_t handle) const {
    Grant** found = std::ranges::find(all_, handle, &Grant::handle);
    return found != all_.end() && (*found)->kind == Granted::grant_kind
               ? static_cast<Granted*>(*found)
               : nullptr;
  }

  // Takes ownership. Null if `granted` is, or if memory ran out.
  template <typename Granted>
  Granted* add(uint64_t handle, Granted* granted) {
    if (granted == nullptr) return nullptr;
    granted->handle = handle;
    granted->kind = Granted::grant_kind;
    if (all_.push_back(granted)) return granted;
    destroy<Granted>(granted);
    return nullptr;
  }

  // A binding that lacks one of its parts records nothing.
  void bind(EventType& type, std::span<const application::Binding> bindings) const;

  // See ring::Mapping.
  [[nodiscard]] bool map_some_pages() const;

  void revoke(uint64_t handle);
  void revoke_all();
  void revoke_unconfirmed();
  void mark_unconfirmed();
  void after_fork();

 private:
  template <typename Predicate>
  void revoke_if(Predicate predicate);

  uint32_t link_ = 0;
  EventTable* events_ = nullptr;
  Vector<Grant*> all_;
};

}  // namespace tracer::library
