#include "lib/sink/sink.h"

#include <map>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::sink {
namespace {

std::map<std::string_view, Registration::Factory>& factories() {
  static std::map<std::string_view, Registration::Factory> by_name;
  return by_name;
}

}  // namespace

Registration::Registration(std::string_view name, Factory factory) { factories()[name] = factory; }

std::unique_ptr<Sink> open(std::string_view name, Options options) {
  const auto found = factories().find(name);
  if (found == factories().end()) fail("there is no sink {}", in_quotes(name));
  return found->second(std::move(options));
}

Fd required(Fd destination) {
  if (!destination) fail("the consumer daemon has run out of file descriptors");
  return destination;
}

}  // namespace tracer::sink
