#include "lib/trace/trace.h"

#include <fmt/core.h>

#include <map>

namespace tracer::trace {

Trace::Trace(ctf::TraceFiles files, std::string folder)
    : files_(std::move(files)), folder_(std::move(folder)) {
  std::map<std::string, size_t> by_boot;
  std::multimap<std::string, size_t> by_host;
  // Those that name their boot come first, so that the others can join them.
  auto folders = files_.folders;
  std::ranges::stable_sort(folders, {}, [](const auto& part) {
    return std::pair(part->clock().uuid.empty(), part->environment().text("hostname").empty());
  });
  for (const auto& part : folders) {
    const std::string& boot = part->clock().uuid;
    const std::string host = part->environment().text("hostname");
    size_t index = machines_.size();
    if (boot.empty() && by_host.count(host) == 1) {
      index = by_host.find(host)->second;
    } else if (boot.empty() && host.empty() && machines_.size() == 1) {
      index = 0;
    } else {
      index = by_boot.try_emplace(boot.empty() ? "/" + host : boot, index).first->second;
    }
    if (index == machines_.size()) {
      machines_.push_back({boot, host});
      by_host.emplace(host, index);
    }
    machines_[index].folders.push_back(part);
    part->origin.machine = index;
  }
  if (machines_.empty()) machines_.emplace_back();
  for (Machine& machine : machines_) {
    machine.name = machine.host.empty() ? "unnamed" : machine.host;
    if (by_host.count(machine.host) > 1 && !machine.boot_id.empty())
      machine.name += fmt::format(" (boot {})", machine.boot_id.substr(0, 8));
  }
}

void Trace::set_transform(size_t machine, const ctf::ClockTransform& transform) {
  for (const auto& part : machines_.at(machine).folders) part->origin.transform = transform;
}

ctf::Reader Trace::read_state() const {
  ctf::TraceFiles state;
  for (const ctf::StreamFiles& files : files_.streams) {
    if (files.front().is_state()) state.streams.push_back(files);
  }
  return {std::move(state), {.is_ordered = false}};
}

}  // namespace tracer::trace
