#include "lib/analyses/stacks.h"

#include <fmt/core.h>

#include "lib/trackers/files.h"

namespace tracer::analyses {
namespace {

constexpr size_t max_nodes = 1U << 20U;

std::string bracketed_name(std::string_view path) {
  return path.starts_with('[') ? std::string(path)
                               : fmt::format("[{}]", path.substr(path.rfind('/') + 1));
}

}  // namespace

// A full tree cuts new stacks short.
uint32_t Stacks::child(uint32_t parent, StringId name) {
  if (const auto found = children_.find(pair_of(parent, name)); found != children_.end())
    return found->second;
  if (nodes_.size() == max_nodes) return parent;
  nodes_.push_back({parent, name});
  return children_[pair_of(parent, name)] = static_cast<uint32_t>(nodes_.size() - 1);
}

StringId Stacks::name_of(const Thread& thread, const ctf::Value& address, const Event& event) {
  if (const symbols::Symbol* symbol = symbols_.resolve(address, event.record, event.contents()))
    return names_.intern(symbol->function.empty() ? bracketed_name(symbol->object)
                                                  : symbol->function);
  if (address.integer() < 0) return names_.intern("[kernel]");
  const Model& model = context_.model;
  const auto mapping =
      model.machines[event.record.machine].find<Files>()->mapping_at(thread, address.bits);
  return names_.intern(mapping ? bracketed_name(model.strings[mapping->object]) : "[unknown]");
}

void Stacks::add(const Thread& thread, const Event& event, const Sample& sample) {
  const Model& model = context_.model;
  const StringId thread_name = model.identities[thread.id].name;
  const int32_t pid = sample.pid;
  uint64_t hash = pair_of(thread_name, pid) * 0x9e3779b97f4a7c15 +
                  pair_of(event.record.machine, symbols_.version(pid, event.record));
  const auto for_each_frame = [&](auto visit) {
    bool has_frames = false;
    for (const ctf::Value* stack : {sample.callstack_kernel, sample.callstack_user}) {
      if (stack == nullptr) continue;
      for (const ctf::Value& address : stack->children()) visit(address);
      has_frames |= !stack->children().empty();
    }
    if (!has_frames && sample.ip != nullptr) visit(*sample.ip);
  };
  for_each_frame([&](const ctf::Value& address) {
    hash = std::rotl(hash * 0x9e3779b97f4a7c15, 29) ^ address.bits;
  });

  if (known_.size() == max_nodes) known_.clear();
  const auto [stack, is_new] = known_.try_emplace(hash);
  if (is_new) {
    std::vector<StringId> frames;
    for_each_frame([&](const ctf::Value& address) {
      const StringId name = name_of(thread, address, event);
      // Frames without a function say nothing more by being many.
      if (frames.empty() || frames.back() != name || !names_[name].starts_with('['))
        frames.push_back(name);
    });
    // Samples alone do not name threads.
    stack->second = child(0, names_.intern(thread_name != 0 ? model.strings[thread_name]
                                                            : fmt::format("process {}", pid)));
    std::ranges::reverse(frames);
    for (const StringId frame : frames) stack->second = child(stack->second, frame);
  }
  ++nodes_[stack->second].samples;
  ++samples_;
}

std::string Stacks::path_of(uint32_t node) const {
  std::vector<std::string> frames;
  for (; node != 0; node = nodes_[node].parent) frames.push_back(names_[nodes_[node].name]);
  std::ranges::reverse(frames);
  return join(frames, ";");
}

void Stacks::finish(Result& result) const {
  constexpr size_t max_in_flame = 20'000;
  TopK<uint32_t> hottest(context_.options.max_rows);
  std::unordered_map<StringId, uint64_t> by_function;
  std::vector<uint64_t> below(nodes_.size());
  uint64_t stack_count = 0;
  for (auto node = static_cast<uint32_t>(nodes_.size() - 1); node != 0; --node) {
    const auto& [parent, name, samples] = nodes_[node];
    below[parent] += below[node] += samples;
    if (samples == 0) continue;
    ++stack_count;
    by_function[name] += samples;
    hottest.offer(samples, [&] { return node; });
  }

  Table functions{"functions",
                  "Hottest functions",
                  {{"samples", "samples", Unit::count},
                   {"share", "share", Unit::share},
                   {"function", "function", Unit::text}}};
  TopK<StringId> busiest(context_.options.max_rows);
  for (const auto& entry : by_function) busiest.offer(entry.second, [&] { return entry.first; });
  for (const auto& [samples, name] : busiest.take()) {
    if (functions.rows.empty()) {
      result.findings.push_back(
          {0, fmt::format("{} of {} are in {}.", format_share(samples, samples_),
                          counted(samples_, "sample"), names_[name])});
    }
    functions.add({samples, share(samples, samples_), names_[name]});
  }
  if (std::ranges::any_of(functions.rows,
                          [](const Row& row) { return row.back().text.starts_with('['); }))
    result.notes.emplace_back(
        "a name in brackets is a file whose symbols are stripped or not on this machine, or code "
        "outside any file; the kernel has names only for root, until the next boot");
  functions.omitted = by_function.size() - functions.rows.size();

  Table stacks{"stacks", "Hottest stacks", functions.columns};
  stacks.columns.back() = {"stack", "thread and calls, outermost first", Unit::text};
  for (const auto& [samples, node] : hottest.take())
    stacks.add({samples, share(samples, samples_), path_of(node)});
  stacks.omitted = stack_count - stacks.rows.size();

  // A parent comes before its children, and is never narrower.
  Table tree{"call_tree",
             "",
             {{"node", "", Unit::id},
              {"parent", "", Unit::id},
              {"name", "", Unit::text},
              {"samples", "", Unit::count}}};
  uint64_t min_width = 1;
  if (below.size() > max_in_flame) {
    std::vector<uint64_t> widths = below;
    std::ranges::nth_element(widths, widths.begin() + max_in_flame, std::greater());
    min_width = widths[max_in_flame] + 1;
  }
  for (uint32_t node = 1; node < nodes_.size(); ++node) {
    if (below[node] >= min_width)
      tree.add({node, nodes_[node].parent, names_[nodes_[node].name], below[node]});
  }
  for (Table* table : {&functions, &stacks, &tree}) result.tables.push_back(std::move(*table));
}

}  // namespace tracer::analyses
