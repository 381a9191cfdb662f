#pragma once

#include <string>

#include "bench/driver/contender.h"

namespace tracer::bench {

// A started session of tracer's with the default options. It throws if it lost an event.
class DefaultSession {
 public:
  // `rule` follows `enable -u`.
  DefaultSession(const Contender& tracer, std::string name, const Arguments& rule = {"--all"});
  DefaultSession(const DefaultSession&) = delete;
  DefaultSession& operator=(const DefaultSession&) = delete;
  ~DefaultSession();

  // Stops it, and throws unless it has recorded or counted this many events and lost none.
  void expect(uint64_t events) const;

 private:
  const Contender& tracer_;
  std::string name_;
};

}  // namespace tracer::bench
