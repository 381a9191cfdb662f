#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tracer::bench {

using Samples = std::vector<double>;
double median(Samples samples);

struct Figures {
  double ours = 0;
  std::optional<double> peer{};
};

// Prints a table, a row as soon as it is measured.
class Report {
 public:
  Report();

  // The peer's figure must be `factor` times ours, or ours `factor` times the peer's. The peer is
  // LTTng unless the row names another.
  void lower_by(double factor, std::string_view what, std::string_view unit, Figures figures);
  void higher_by(double factor, std::string_view what, std::string_view unit, Figures figures);
  void at_least(double limit, std::string_view what, std::string_view unit, Figures figures);
  void at_most(double limit, std::string_view what, std::string_view unit, Figures figures);
  static void without_target(std::string_view what, std::string_view unit, Figures figures);

  [[nodiscard]] int targets() const { return targets_; }
  [[nodiscard]] int missed() const { return missed_; }

 private:
  std::string check_target(const std::string& target, bool holds);

  int targets_ = 0;
  int missed_ = 0;
};

}  // namespace tracer::bench
