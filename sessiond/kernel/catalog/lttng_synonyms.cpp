#include "sessiond/kernel/catalog/lttng_synonyms.h"

#include <algorithm>
#include <array>

#include "lib/base/text.h"

namespace tracer::sessiond::kernel {
namespace {

// In the names of `system` that match one of the patterns, `from` at the start becomes `to`.
struct Renaming {
  std::string_view system;
  std::string_view patterns;
  std::string_view from;
  std::string_view to;
};

constexpr std::array<Renaming, 15> renamings{{
    {"asoc", "snd_soc_*", "", "asoc_"},
    {"compaction", "mm_compaction_isolate_*,mm_compaction_migratepages", "mm_", ""},
    {"kmem", "kfree,kmalloc*,mm_page_*", "", "kmem_"},
    {"kvm",
     "kvm_apic,kvm_apic_accept_irq,kvm_apic_ipi,kvm_cpuid,kvm_cr,kvm_emulate_insn,kvm_eoi,"
     "kvm_hv_hypercall,kvm_hypercall,kvm_inj_*,kvm_invlpga,kvm_msr,kvm_nested_*,kvm_page_fault,"
     "kvm_pic_set_irq,kvm_pio,kvm_pv_eoi,kvm_skinit,kvm_track_tsc,kvm_update_master_clock,"
     "kvm_write_tsc_offset",
     "kvm_", "kvm_x86_"},
    {"kvm", "vcpu_match_mmio", "", "kvm_x86_"},
    {"kvmmmu", "fast_page_fault,handle_mmio_page_fault,mark_mmio_spte", "", "kvm_mmu_"},
    {"net", "napi_gro_*", "", "net_"},
    {"net", "netif_*", "netif_", "net_if_"},
    {"power", "clock_*,machine_suspend,wakeup_source_*", "", "power_"},
    {"preemptirq", "*", "", "preemptirq_"},
    {"printk", "console", "", "printk_"},
    {"skb", "consume_skb", "consume_skb", "skb_consume"},
    {"skb", "kfree_skb", "kfree_skb", "skb_kfree"},
    {"vmscan", "mm_shrink_slab_*", "mm_", "mm_vmscan_"},
    {"writeback", "balance_dirty_*,bdi_dirty_ratelimit,global_dirty_state", "", "writeback_"},
}};

}  // namespace

std::string lttng_synonym(const Tracefs::Entry& tracepoint) {
  const auto matches = [&](const std::string& pattern) {
    return glob_matches(pattern, tracepoint.name);
  };
  for (const auto& [system, patterns, from, to] : renamings) {
    if (system == tracepoint.system && std::ranges::any_of(split(patterns, ','), matches))
      return std::string(to) + tracepoint.name.substr(from.size());
  }
  return "";
}

}  // namespace tracer::sessiond::kernel
