#include "sessiond/apps/unrecorded.h"

#include <fmt/core.h>

#include "lib/base/text.h"

namespace tracer::sessiond {
namespace {

constexpr size_t max_reasons = 20;
constexpr size_t max_named = 5;
constexpr size_t max_remembered = 16384;

}  // namespace

void Unrecorded::add(const std::string& label, const std::string& reason) {
  if (seen_.size() == max_remembered && !seen_.contains(label)) seen_.clear();
  const bool has_room = by_reason_.size() < max_reasons || by_reason_.contains(reason);
  Group& group =
      by_reason_
          .try_emplace(has_room ? reason : "for yet other reasons", Group{by_reason_.size(), 0, {}})
          .first->second;
  uint32_t& groups = seen_[label];
  if (groups == 0) ++count_;
  if ((groups >> group.number & 1U) != 0) return;
  groups |= 1U << group.number;
  if (++group.count <= max_named) group.first_labels.push_back(label);
}

std::vector<std::string> Unrecorded::describe() const {
  std::vector<std::string> sentences;
  sentences.reserve(by_reason_.size());
  for (const auto& [reason, group] : by_reason_) {
    const uint64_t others = group.count - group.first_labels.size();
    sentences.push_back(fmt::format("{}{} went unrecorded, wholly or in part: {}",
                                    join(group.first_labels, ", "),
                                    others == 0 ? "" : " and " + counted(others, "other"), reason));
  }
  return sentences;
}

}  // namespace tracer::sessiond
