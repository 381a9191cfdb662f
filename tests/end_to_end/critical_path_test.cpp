// What threads waited for, in traces that are made to have one exact answer.

#include <fmt/core.h>

#include "tests/end_to_end/analysis_fixture.h"

namespace tracer::test {
namespace {

class Waits : public MadeTraceTest {
 protected:
  // "TID STATE MICROSECONDS" for each segment.
  std::vector<std::string> path_of(const std::string& options) {
    std::vector<std::string> steps;
    const Json answer = analyze("critical-path", options);
    time_on_path(answer, "", "");
    for (const Json& segment : answer["segments"]) {
      steps.push_back(fmt::format("{} {} {}", segment["tid"].dump(),
                                  segment["state"].get<std::string>(),
                                  segment["duration_ns"].get<uint64_t>() / 1000));
    }
    return steps;
  }

  // Thread 1 blocks for 100 us while thread 2 runs, and `wake` then ends that.
  template <typename Wake>
  void block_until(Wake wake) {
    made.at(now_).switch_to(2).at(now_ + 100);
    wake();
    made.switch_to(1, 0).at(now_ += 110);
  }

  void span(const std::string& event, int64_t id) { made.add("app:" + event, {{"span_id", id}}); }

 private:
  uint64_t now_ = 10;
};

TEST_F(Waits, AnInterruptIsToldFromTheThreadThatItInterrupts) {
  made.at(0).switch_to(1);
  const auto in_irq = [&](bool completes_request) {
    made.add("irq_handler_entry", {{"irq", 9}, {"name", "card"}});
    if (completes_request) block("rq_complete", 0, 8);
    made.wake(1).add("irq_handler_exit");
  };
  block_until([&] { wake_by_timer(1); });
  block_until([&] { in_irq(true); });
  block_until([&] { in_irq(false); });
  block_until([&] { made.add("irq_softirq_entry", {{"vec", 3}}).wake(1).add("irq_softirq_exit"); });
  EXPECT_THAT(path_of("--tid 1"),
              ElementsAre("1 running 10", "1 timer 100", "1 running 10", "1 block 100",
                          "1 running 10", "1 interrupt 100", "1 running 10", "1 network 100"));
  EXPECT_EQ(
      row_with(analyze("critical-path", "--tid 1")["summary"], "state", "interrupt")["source"],
      "card (IRQ 9)");
}

TEST_F(Waits, AChainIsFollowedAlsoBeforeTheWaitBegan) {
  made.at(0).switch_to(3).at(10).switch_to(2).at(20).switch_to(1).at(30).switch_to(0);
  made.at(100);
  wake_by_timer(3);
  made.at(105).switch_to(3).at(125).wake(2).at(130).switch_to(2).at(140).wake(1, 1);
  made.at(141, 1).switch_to(1).at(150, 1).switch_to(0);
  EXPECT_THAT(path_of("--tid 1"),
              ElementsAre("3 timer 80", "3 preempted 5", "3 running 20", "2 preempted 5",
                          "2 running 10", "1 preempted 1", "1 running 9"));
  EXPECT_THAT(path_of("--comm t1 --begin 50us --end 110us"),
              ElementsAre("3 timer 50", "3 preempted 5", "3 running 5"));
}

TEST_F(Waits, ANewThreadsPathGoesOnInItsParent) {
  made.at(0).switch_to(1).at(10).switch_to(2).at(30);
  made.add("sched_process_fork", {{"parent_tid", 2}, {"child_tid", 3}, {"child_pid", 3}});
  made.add("sched_wakeup_new", {{"tid", 3}, {"target_cpu", 0}});
  made.at(35).switch_to(3).at(50).wake(1).switch_to(1, 32).at(60).switch_to(0);
  EXPECT_THAT(path_of("--tid 1"), ElementsAre("1 running 10", "2 running 20", "3 preempted 5",
                                              "3 running 15", "1 running 10"));
}

TEST_F(Waits, AProgramGoesOnInTheThreadThatCallsExec) {
  const auto exec = [&](int64_t caller) {
    made.add("sched_process_exec", {{"filename", "t1"}, {"tid", 1}, {"old_tid", caller}});
  };
  made.at(0);
  exec(1);
  made.at(10).add("sched_process_fork", {{"parent_tid", 1}, {"child_tid", 2}, {"child_pid", 1}});
  made.add("sched_wakeup_new", {{"tid", 2}, {"target_cpu", 0}}).declare("sched_waking");
  made.switch_to(1).switch_to(2, 32).at(30);
  exec(2);
  made.at(70).add("other");
  EXPECT_EQ(analyze("critical-path")["duration_ns"], 70'000);
  EXPECT_EQ(path_of("").back(), "1 running 60");
}

TEST_F(Waits, AForkedChildDoesNotEndItsParentsSpan) {
  made.at(0).switch_to(1).add("lttng_statedump_process_state", {{"tid", 1}, {"pid", 1}});
  span("work_begin", 1);
  made.add("sched_process_fork", {{"parent_tid", 1}, {"child_tid", 2}, {"child_pid", 2}});
  made.at(5).switch_to(2);
  span("work_end", 1);
  made.at(50).switch_to(1);
  span("work_end", 1);
  EXPECT_EQ(analyze("spans")["spans"][0]["total_ns"], 50'000);
}

TEST_F(Waits, AWakeUpBeforeTheSwitchMeansThatTheThreadNeverSlept) {
  made.at(0).switch_to(1).at(1, 1).switch_to(2).at(9, 1).wake(1);
  made.at(10).switch_to(0).at(14).switch_to(1).at(20).switch_to(0);
  EXPECT_THAT(path_of("--tid 1"), ElementsAre("1 running 10", "1 preempted 4", "1 running 6"));
}

TEST_F(Waits, AWorkerThatIsToldToStopIsNotBlamedForTheTimeBefore) {
  made.at(0).switch_to(1).at(0, 1).switch_to(2).at(100'000).switch_to(0);
  made.at(100'010, 1).wake(1).at(100'011).switch_to(1).at(100'020).switch_to(0);
  EXPECT_THAT(path_of("--tid 1"),
              ElementsAre("1 running 99900", "2 running 110", "1 preempted 1", "1 running 9"));
}

TEST_F(Waits, ALocksHolderMattersOnlySinceItCanBeSeenToHoldIt) {
  made.at(0).switch_to(1).at(0, 1).switch_to(2).at(60, 1).switch_to(0).at(100);
  enter("futex", {{"uaddr", 0x1000}, {"op", 128}, {"val", 2}});
  made.switch_to(0).at(200, 1);
  wake_by_timer(2);
  made.switch_to(2).at(210, 1).wake(1).at(211).switch_to(1).at(220).switch_to(0);
  EXPECT_THAT(path_of("--tid 1"), ElementsAre("1 running 60", "2 timer 140", "2 running 10",
                                              "1 preempted 1", "1 running 9"));
  EXPECT_THAT(analyze("waits")["locks"][0]["address"], 0x1000);
}

class TimedWaits : public Waits {
 protected:
  // Thread 1 waits for 100 us on the word, three times, while thread 2 runs on the other CPU.
  void time_out_thrice(int64_t word) {
    made.at(0).switch_to(1).at(0, 1).switch_to(2);
    for (uint64_t begin = 10; begin < 300; begin += 110) {
      made.at(begin);
      enter("futex", {{"uaddr", word}, {"op", 137}, {"val", 0}});
      made.switch_to(0).at(begin + 100);
      wake_by_timer(1);
      made.switch_to(1);
      leave("futex", -110);
    }
    made.at(340);
    enter("futex", {{"uaddr", 0x1000}, {"op", 137}, {"val", 0}});
    made.switch_to(0).at(341, 1).wake(1).at(342).switch_to(1).at(350).switch_to(0);
  }
};

TEST_F(TimedWaits, OnOneObjectAreOneWait) {
  time_out_thrice(0x1000);
  EXPECT_THAT(path_of("--tid 1"), ElementsAre("2 running 341", "1 preempted 1", "1 running 8"));
}

TEST_F(TimedWaits, OnAnotherObjectStayTimers) {
  time_out_thrice(0x2000);
  EXPECT_EQ(time_on_path(analyze("critical-path", "--tid 1"), "t1", "timer"), 300'000);
}

TEST_F(Waits, AThreadThatEndsBetweenTwoAttemptsToJoinItWasWaitedFor) {
  made.at(0).switch_to(1).add("sched_process_fork",
                              {{"parent_tid", 1}, {"child_tid", 7}, {"child_pid", 1}});
  made.at(1).add("sched_wakeup_new", {{"tid", 7}, {"target_cpu", 1}}).at(2, 1).switch_to(7).at(10);
  enter("futex", {{"uaddr", 0x1000}, {"op", 137}, {"val", 7}});
  made.switch_to(0).at(110);
  wake_by_timer(1);
  made.at(112, 1).switch_to(0, 16).at(115).switch_to(1).at(120).switch_to(0);
  EXPECT_EQ(time_on_path(analyze("critical-path", "--tid 1"), "t7", "running"), 108'000);
}

TEST_F(Waits, ASpanThatAPollerEndsBelongsToItsBeginnerUntilTheLastPoll) {
  made.at(0, 1).switch_to(2).at(0).switch_to(1);
  span("job_begin", 7);
  for (uint64_t begin = 10; begin < 400; begin += 110) {
    made.at(begin, 1).switch_to(0).at(begin + 100, 1);
    wake_by_timer(2);
    made.switch_to(2);
  }
  made.at(450, 1);
  span("job_end", 7);
  EXPECT_THAT(path_of(""), ElementsAre("1 running 340", "2 timer 100", "2 running 10"));
  EXPECT_THAT(ok("analyze critical-path trace").out, HasSubstr("No event links t2 (2) to t1 (1)"));
}

TEST_F(Waits, AThreadThatTheDumpShowsAsleepHasWaitedSinceTheStart) {
  made.at(0).switch_to(2).at(5, 1);
  made.add("lttng_statedump_process_state", {{"tid", 1}, {"pid", 1}, {"status", 5}});
  made.at(100).wake(1).at(110).switch_to(1).at(120).switch_to(0);
  EXPECT_THAT(path_of("--tid 1"), ElementsAre("2 running 100", "1 preempted 10", "1 running 10"));
}

TEST_F(Waits, ALocalPacketComesFromItsSenderUnlessADeviceHasInterrupted) {
  made.at(0).switch_to(1);
  const auto send = [&](bool is_interrupted) {
    enter("sendto", {{"fd", 3}});
    if (is_interrupted)
      made.add("irq_handler_entry", {{"irq", 9}, {"name", "card"}}).add("irq_handler_exit");
    made.add("irq_softirq_entry", {{"vec", 3}}).wake(1).add("irq_softirq_exit");
  };
  block_until([&] { send(false); });
  block_until([&] { send(true); });
  EXPECT_THAT(path_of("--tid 1"),
              ElementsAre("1 running 10", "2 running 100", "1 running 10", "1 network 100"));
}

TEST_F(Waits, OneThatOverlapsALossIsUnknown) {
  made.at(0).switch_to(1);
  made.at(50, 1).lose(7);
  block_until([&] { made.wake(1); });
  block_until([&] { made.wake(1); });
  EXPECT_THAT(path_of("--tid 1"),
              ElementsAre("1 running 10", "1 unknown 100", "2 preempted 10", "2 running 100"));
  EXPECT_EQ(analyze("critical-path", "--tid 1")["trace"]["lost_events"], 7);
  EXPECT_THAT(ok("analyze cpu trace").out, HasSubstr("Note: the recording lost 7 events"));
}

TEST_F(Waits, WithoutInterruptEventsNoWakerIsTrusted) {
  made = {};
  made.at(0).switch_to(1);
  block_until([&] { made.wake(1); });
  EXPECT_THAT(path_of("--tid 1"), ElementsAre("1 running 10", "1 unknown 100"));
  EXPECT_THAT(ok("analyze critical-path trace --tid 1").out,
              AllOf(HasSubstr("without irq_handler_entry"),
                    HasSubstr("tracer record --profile critical-path")));
}

TEST_F(Waits, AMissingSwitchLeavesTheTimeUnknown) {
  made.at(0).switch_to(1).at(10).switch_to(2).at(50);
  made.add("sched_switch", {{"prev_comm", "t3"},
                            {"prev_tid", 3},
                            {"prev_prio", 20},
                            {"prev_state", 1},
                            {"next_comm", "t0"},
                            {"next_tid", 0},
                            {"next_prio", 20}});
  const Json answer = analyze("cpu");
  EXPECT_EQ(answer["threads"].size(), 1U);
  EXPECT_EQ(answer["cpus"][0]["unknown_ns"], 40'000);
  EXPECT_THAT(answer["notes"].dump(), HasSubstr("switches are missing in 1 place"));
}

TEST_F(Waits, AWakerIsFollowedThoughTheSwitchToItIsMissing) {
  made.at(0).switch_to(2).at(10).switch_to(1).at(20).switch_to(0);
  made.contexts = {{"tid", 2}};
  made.at(70, 1).add("syscall_entry_write");
  made.contexts = {};
  made.at(90, 1)
      .add("tracer:wakeup", {{"tid", 1}, {"waker_tid", 2}})
      .at(100)
      .switch_to(1)
      .at(110)
      .add("other");
  EXPECT_THAT(path_of("--tid 1 --begin 20us"),
              ElementsAre("2 unknown 50", "2 running 20", "1 preempted 10", "1 running 10"));
}

TEST_F(Waits, SpansAreSplitAndTheSlowestIsFollowed) {
  made.at(0).switch_to(1);
  span("work_begin", 1);
  span("queue_begin", 2);
  made.at(10).switch_to(2, 256).at(30).switch_to(1).at(35).switch_to(0).at(135);
  wake_by_timer(1);
  made.switch_to(1).at(140);
  span("work_end", 1);
  span("work_begin", 3);
  made.at(143);
  span("work_end", 3);
  made.switch_to(2);
  span("queue_end", 2);
  span("work_begin", 4);

  const Json answer = analyze("spans");
  const Json work = row_with(answer["spans"], "name", "app:work");
  EXPECT_EQ(work["count"], 2);
  EXPECT_EQ(work["running_ns"], 23'000);
  EXPECT_EQ(work["preempted_ns"], 20'000);
  EXPECT_EQ(work["timer_ns"], 100'000);
  EXPECT_EQ(work["unknown_ns"], 0);
  EXPECT_EQ(row_with(answer["spans"], "name", "app:queue")["handover_ns"], 143'000);
  EXPECT_THAT(answer["notes"].dump(), HasSubstr("1 span began but did not end"));
  EXPECT_THAT(path_of("--span app:work"), ElementsAre("1 running 10", "1 preempted 20",
                                                      "1 running 5", "1 timer 100", "1 running 5"));
  EXPECT_THAT(path_of("--span-id 3"), ElementsAre("1 running 3"));
  expect_refusal("analyze critical-path trace --span app:wrok", 1, "did you mean 'app:work'");
  expect_refusal("analyze critical-path trace --span-id 9", 1, "no such span");
}

TEST_F(Waits, ForACpuNameItsHoldersAcrossAMigration) {
  made.at(0).switch_to(1).at(0, 1).switch_to(4).at(10).switch_to(2).at(20).wake(1);
  made.at(50).switch_to(3).at(60).add("sched_migrate_task", {{"tid", 1}, {"dest_cpu", 1}});
  made.at(65, 1).switch_to(1);
  const Json worst = analyze("sched")["worst"][0];
  EXPECT_EQ(worst["latency_ns"], 45'000);
  EXPECT_EQ(worst["cpu"], 1);
  for (const auto& [tid, time] : {std::pair(2, 30'000), {3, 10'000}, {4, 5'000}})
    EXPECT_EQ(row_with(worst["holders"], "tid", tid)["time_ns"], time);
}

TEST_F(Waits, PeriodicJobsAreFoundWithTheirInversion) {
  made.priorities = {{1, -31}, {2, -11}, {3, -21}};
  made.at(0).switch_to(1);
  for (uint64_t job = 0, release = 1000; job < 12; ++job, release += 1000) {
    enter("nanosleep");
    made.switch_to(job == 6 ? 2 : 0).at(release);
    wake_by_timer(1);
    made.switch_to(1, 0);
    leave("nanosleep", 0);
    if (job == 6) {
      made.at(release + 10).switch_to(3).at(release + 710).switch_to(2).at(release + 720).wake(1);
      made.switch_to(1);
    }
    made.at(release + (job == 6 ? 800 : 100));
  }
  const Json answer = analyze("jobs", "--deadline 500us");
  EXPECT_EQ(answer["count"], 11);
  EXPECT_EQ(answer["period_ns"], 1'000'000);
  EXPECT_EQ(answer["deadline_misses"], 1);
  EXPECT_EQ(answer["typical"][0]["duration_ns"], 100'000);
  ASSERT_EQ(answer["outliers"].size(), 1U);
  const Json outlier = answer["outliers"][0];
  EXPECT_EQ(outlier["late_ns"], 300'000);
  EXPECT_EQ(outlier["inversion_ns"], 700'000);
  EXPECT_EQ(outlier["inversions"][0]["holder_tid"], 2);
  EXPECT_EQ(outlier["preemptors"][0]["tid"], 3);
  EXPECT_EQ(analyze("jobs")["deadline_misses"], 0);
  expect_refusal("analyze jobs trace --tid 3", 1, "--job-start");
}

TEST_F(Waits, APreemptorMoreUrgentThanTheJobIsNoInversion) {
  made.priorities = {{1, -31}, {2, -11}, {3, -41}};
  made.at(0).switch_to(2).at(5).switch_to(1, 0).add("go").at(10).switch_to(3).at(90).switch_to(2);
  made.wake(1).switch_to(1).at(100).add("done");
  const Json job = analyze("jobs", "--job-start go --job-end done --deadline 50us")["outliers"][0];
  EXPECT_EQ(job["duration_ns"], 95'000);
  EXPECT_EQ(job["preemptors"][0]["time_ns"], 80'000);
  EXPECT_EQ(job["inversion_ns"], 0);
}

}  // namespace
}  // namespace tracer::test
