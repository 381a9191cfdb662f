#include <fmt/core.h>

#include "lib/analyses/kind.h"
#include "lib/base/text.h"
#include "lib/trackers/sockets.h"

namespace tracer::analyses {
namespace {

class NetworkAnalysis final : public Analysis {
 public:
  explicit NetworkAnalysis(Context& shared) : Analysis(shared) {
    listen<&Sockets::finished, &NetworkAnalysis::on_connection>();
  }

  void on_connection(const Connection& connection) {
    if (connection.last_ns < options.begin_ns || !wants(model.leader_of(connection.process)))
      return;
    Traffic one{connection, 1, connection.rtt_ns};
    ++count_;
    busiest_.offer(one.bytes(), [&] { return one; });
    // A client's port says nothing.
    Connection shared = connection;
    std::string& client = connection.is_accepted ? shared.remote : shared.local;
    client.erase(std::min(client.rfind(':'), client.size()));
    Traffic& all = peers_.of(
        pair_of(connection.process, addresses_.intern(shared.local + " " + shared.remote)));
    for (size_t index = 0; index < shared.counts.size(); ++index)
      shared.counts[index] += all.connection.counts[index];
    shared.rtt_ns += all.connection.rtt_ns;
    all = {shared, all.count + 1, std::max(all.max_rtt_ns, connection.rtt_ns)};
  }

  void finish(Result& result) override {
    Table peers = make_table("peers", "By process and address");
    for (const auto* entry : top_entries(peers_, peers, std::mem_fn(&Traffic::bytes)))
      add_row(peers, entry->second);
    Table connections = make_table("connections", "Connections");
    for (const auto& [bytes, one] : busiest_.take()) add_row(connections, one);
    connections.omitted = count_ - connections.rows.size();
    add_findings(result);
    result.tables.push_back(std::move(peers));
    result.tables.push_back(std::move(connections));
    peers_.note_limit(result, "addresses");
    result.notes.emplace_back(
        "only TCP is counted; 'tracer analyze waits' shows the waits on any socket");
    if (options.begin_ns != 0 || options.end_ns != UINT64_MAX)
      result.notes.emplace_back(
          "a connection counts whole if it is closed in the window, and otherwise not at all");
  }

 private:
  struct Traffic {
    [[nodiscard]] uint64_t of(Connection::Counter counter) const {
      return connection.counts[counter];
    }
    [[nodiscard]] uint64_t bytes() const {
      return of(Connection::sent_bytes) + of(Connection::received_bytes);
    }

    Connection connection;  // with sums, of its round-trip times too
    uint64_t count = 0;
    uint64_t max_rtt_ns = 0;
  };

  static Table make_table(std::string_view key, std::string_view title) {
    return {key,
            title,
            {{"pid", "pid", Unit::id},
             {"comm", "name", Unit::text},
             {"role", "as", Unit::text},
             {"local", "local", Unit::text},
             {"remote", "remote", Unit::text},
             {"count", key == "peers" ? "connections" : "", Unit::count},
             {"sent_bytes", "sent", Unit::bytes},
             {"received_bytes", "received", Unit::bytes},
             {"sent_segments", "", Unit::count},
             {"received_segments", "", Unit::count},
             {"round_trips", "round trips", Unit::count},
             {"rtt_ns", "round-trip time", Unit::duration},
             {"max_rtt_ns", "", Unit::duration},
             {"retransmissions", "retransmissions", Unit::count},
             {"arguments", "", Unit::text}}};
  }

  void add_row(Table& table, const Traffic& traffic) const {
    using enum Connection::Counter;
    const Connection& one = traffic.connection;
    const uint64_t first_sent = traffic.of(sent_segments) -
                                std::min(traffic.of(sent_segments), traffic.of(retransmissions));
    table.add({pid(one.process), process_comm(one.process),
               std::string_view(one.is_accepted ? "server" : "client"), one.local, one.remote,
               traffic.count, traffic.of(sent_bytes), traffic.of(received_bytes),
               traffic.of(sent_segments), traffic.of(received_segments),
               std::min(first_sent, traffic.of(received_segments)), one.rtt_ns / traffic.count,
               traffic.max_rtt_ns, traffic.of(retransmissions), arguments(one.process)});
  }

  void add_findings(Result& result) const {
    using enum Connection::Counter;
    if (peers_.size() == 0) return;
    const auto most = [&](auto measure) -> const Traffic& {
      return std::ranges::max_element(peers_, {},
                                      [&](const auto& entry) { return measure(entry.second); })
          ->second;
    };
    if (const Traffic& worst = most([](const Traffic& one) { return one.of(retransmissions); });
        worst.of(retransmissions) != 0) {
      result.findings.push_back(
          {0, fmt::format("{} had to send {} of {} to {} again.",
                          process_label(worst.connection.process), worst.of(retransmissions),
                          counted(worst.of(sent_segments), "segment"), worst.connection.remote)});
    }
    const Traffic& busiest = most(std::mem_fn(&Traffic::bytes));
    const Connection& one = busiest.connection;
    result.findings.push_back(
        {0,
         fmt::format("{} sent {} to {} and received {}, over {}{}.", process_label(one.process),
                     format_size(busiest.of(sent_bytes)), one.remote,
                     format_size(busiest.of(received_bytes)), counted(busiest.count, "connection"),
                     one.is_accepted ? " to " + one.local : "")});
  }

  StringPool addresses_;
  Totals<uint64_t, Traffic> peers_;  // by process and addresses
  TopK<Traffic> busiest_{options.max_rows};
  uint64_t count_ = 0;
};

const Requirement connections{.tracepoints = "tracer:connection",
                              .is_met = has_all<ConnectionCounters>};

const Registration network_kind(
    {.name = "network",
     .order = 85,
     .summary = "TCP connections by address, with bytes, round trips and retransmissions",
     .make = make<NetworkAnalysis>,
     .required = {&connections},
     .optional = {&needs::lives, &needs::threads}});

}  // namespace
}  // namespace tracer::analyses
