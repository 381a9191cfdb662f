#include "bench/driver/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

namespace tracer::bench {
namespace {

void print_line(std::string_view what, std::string_view unit, std::string_view ours,
                std::string_view peer, std::string_view ratio, std::string_view verdict) {
  fmt::print("{:<54} {:<10} {:>8} {:>8} {:>7}  {}\n", what, unit, ours, peer, ratio, verdict);
  std::fflush(stdout);
}

void print_row(std::string_view what, std::string_view unit, Figures figures,
               std::optional<double> ratio, std::string_view verdict) {
  print_line(what, unit, fmt::format("{:.2f}", figures.ours),
             figures.peer ? fmt::format("{:.2f}", *figures.peer) : "",
             ratio ? fmt::format("{:.2f}x", *ratio) : "", verdict);
}

}  // namespace

double median(Samples samples) {
  std::sort(samples.begin(), samples.end());
  return (samples.at((samples.size() - 1) / 2) + samples.at(samples.size() / 2)) / 2;
}

Report::Report() { print_line("measure (median)", "unit", "tracer", "peer", "better", "target"); }

std::string Report::check_target(const std::string& target, bool holds) {
  ++targets_;
  if (!holds) ++missed_;
  return target + (holds ? ": holds" : ": MISSED");
}

void Report::lower_by(double factor, std::string_view what, std::string_view unit,
                      Figures figures) {
  const double theirs = figures.peer.value();
  print_row(what, unit, figures, theirs / figures.ours,
            check_target(fmt::format("{}x", factor), figures.ours * factor <= theirs));
}

void Report::higher_by(double factor, std::string_view what, std::string_view unit,
                       Figures figures) {
  const double theirs = figures.peer.value();
  print_row(what, unit, figures, figures.ours / theirs,
            check_target(fmt::format("{}x", factor), figures.ours >= theirs * factor));
}

void Report::at_least(double limit, std::string_view what, std::string_view unit, Figures figures) {
  print_row(what, unit, figures, std::nullopt,
            check_target(fmt::format("at least {:.4g}", limit), figures.ours >= limit));
}

void Report::at_most(double limit, std::string_view what, std::string_view unit, Figures figures) {
  print_row(what, unit, figures, std::nullopt,
            check_target(fmt::format("at most {:.4g}", limit), figures.ours <= limit));
}

void Report::without_target(std::string_view what, std::string_view unit, Figures figures) {
  print_row(what, unit, figures, std::nullopt, "");
}

}  // namespace tracer::bench
