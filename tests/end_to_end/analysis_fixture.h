#pragma once

#include "tests/end_to_end/command_fixture.h"
#include "tests/support/answers.h"
#include "tests/support/made_trace.h"

namespace tracer::test {

// A test makes up a trace, in which every kind of interrupt is enabled.
class MadeTraceTest : public CommandTest {
 protected:
  MadeTraceTest() {
    for (const char* event : {"timer_hrtimer_expire_entry", "timer_hrtimer_expire_exit"})
      made.declare(event);
    made.declare("irq_handler_entry", {{"irq", 0}, {"name", ""}});
    made.declare("irq_softirq_entry", {{"vec", 0}});
  }

  Json analyze(const std::string& kind, const std::string& options = "") {
    made.write(path("trace"));
    return Json::parse(ok("analyze " + kind + " trace --json " + options).out);
  }

  void enter(const std::string& call, const MadeTrace::Fields& arguments = {}) {
    made.add("syscall_entry_" + call, arguments);
  }
  void leave(const std::string& call, int64_t result) {
    made.add("syscall_exit_" + call, {{"ret", result}});
  }
  void call(const std::string& name, const MadeTrace::Fields& arguments, int64_t result) {
    enter(name, arguments);
    leave(name, result);
  }
  void wake_by_timer(int64_t tid) {
    made.add("timer_hrtimer_expire_entry").wake(tid).add("timer_hrtimer_expire_exit");
  }
  // A write unless `operation` says otherwise.
  void block(const std::string& event, int64_t sector, int64_t sectors, int64_t operation = 1) {
    made.add("block_" + event,
             {{"dev", 8 << 20}, {"sector", sector}, {"nr_sector", sectors}, {"rwbs", operation}});
  }

  MadeTrace made;
};

}  // namespace tracer::test
