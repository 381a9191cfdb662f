#include "cli/reading/question_options.h"

#include "cli/reading/trace_reading.h"
#include "lib/base/error.h"
#include "lib/base/units.h"

namespace tracer::cli {

std::vector<Option> question_options() {
  constexpr auto repeatable = Option::Use::repeatable;
  return std::vector<Option>{
             {"tid", 0, "IDS", "Only these threads", repeatable},
             {"comm", 0, "NAMES",
              "Only threads whose last name is one of these; * matches any text", repeatable}} +
         time_options() +
         std::vector<Option>{{"span", 0, "NAME",
                              "Only this span; the critical path is that of its slowest instance, "
                              "and each is a job"},
                             {"span-id", 0, "ID", "The critical path of this instance of a span"},
                             {"job-start", 0, "EVENT", "The event that starts a job"},
                             {"job-end", 0, "EVENT", "The event that ends it"},
                             {"deadline", 0, "TIME",
                              "How long a job may take (default: a suggested job's period)"}};
}

analysis::Question read_question(const Arguments& arguments) {
  analysis::Question question{.tids = arguments.numbers("tid"),
                              .comms = arguments.list("comm"),
                              .span = arguments.value("span"),
                              .job_start = arguments.value("job-start"),
                              .job_end = arguments.value("job-end")};
  if (arguments.has("span-id"))
    question.span_id = parse_count(arguments.value("span-id"), "--span-id");
  if (arguments.has("deadline"))
    question.deadline_ns = parse_duration(arguments.value("deadline"), "--deadline", 1);
  if (question.job_start.empty() != question.job_end.empty())
    fail_usage("--job-start and --job-end go together");
  arguments.forbid_together("job-start", "span");
  return question;
}

}  // namespace tracer::cli
