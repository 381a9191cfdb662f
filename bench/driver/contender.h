#pragma once

#include <array>
#include <memory>
#include <string>

#include "bench/driver/environment.h"

namespace tracer::bench {

// A tracer whose daemons run for as long as this lives. Both take the same commands.
class Contender {
 public:
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  [[nodiscard]] const Environment& environment() const { return environment_; }
  [[nodiscard]] const std::string& name() const { return name_; }  // also its workload's

  // Returns the standard output, and throws on failure.
  std::string control(const Arguments& arguments) const;

  [[nodiscard]] virtual pid_t session_daemon() const = 0;
  // Of the current session, which is stopped.
  [[nodiscard]] virtual uint64_t lost_events() const = 0;

 protected:
  Contender(const Environment& environment, std::string name, Arguments client)
      : environment_(environment), name_(std::move(name)), client_(std::move(client)) {}

 private:
  const Environment& environment_;
  std::string name_;
  Arguments client_;
};

// One of something for each tracer.
template <typename T>
using Both = std::array<T, 2>;
constexpr size_t ours = 0;
constexpr size_t lttng = 1;
constexpr Both<size_t> sides{ours, lttng};

using Contenders = Both<std::unique_ptr<Contender>>;
Contenders start_contenders(const Environment& environment);
std::unique_ptr<Contender> start_tracer(const Environment& environment);

}  // namespace tracer::bench
