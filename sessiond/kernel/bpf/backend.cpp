#include "sessiond/kernel/bpf/backend.h"

#include "sessiond/kernel/bpf/channel.h"
#include "sessiond/kernel/system/btf.h"

namespace tracer::sessiond::bpf {
namespace {

class BpfBackend final : public kernel::Backend {
 public:
  // The counting of skipped runs came with the member that reports it for kprobes.
  BpfBackend(const kernel::Btf& btf, pid_t command)
      : scope_(btf, detacher_, command),
        counts_skips_(btf.has_member("bpf_link_info", "kprobe_multi.missed")) {}

  [[nodiscard]] std::string name() const override { return "bpf"; }

  std::unique_ptr<kernel::BackendChannel> open_channel(
      const ChannelSpec& spec, std::vector<kernel::FieldAndSource> contexts) override {
    return std::make_unique<BpfChannel>(spec, std::move(contexts), scope_, detacher_,
                                        counts_skips_);
  }

  void set_trackers(const Config& config) override { scope_.set_trackers(config); }
  [[nodiscard]] bool follows(uint64_t tid) const override { return scope_.follows(tid); }
  void release_detached() override { detacher_.release(); }

 private:
  Detacher detacher_;
  Scope scope_;
  bool counts_skips_;
};

}  // namespace

std::unique_ptr<kernel::Backend> make_backend(const kernel::Btf& btf, pid_t command) {
  return std::make_unique<BpfBackend>(btf, command);
}

}  // namespace tracer::sessiond::bpf
