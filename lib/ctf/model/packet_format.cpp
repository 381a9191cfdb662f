#include "lib/ctf/model/packet_format.h"

#include <endian.h>

namespace tracer::ctf {

std::string index_entry(const PacketHeader& packet, uint64_t offset, bool is_first) {
  const IndexHeader header{htobe32(index_magic), htobe32(1), htobe32(1),
                           htobe32(sizeof(IndexEntry))};
  const IndexEntry entry{htobe64(offset),
                         htobe64(packet.packet_size),
                         htobe64(packet.content_size),
                         htobe64(packet.timestamp_begin),
                         htobe64(packet.timestamp_end),
                         htobe64(packet.events_discarded),
                         htobe64(packet.stream_id),
                         htobe64(packet.stream_instance_id),
                         htobe64(packet.packet_seq_num)};
  return std::string(is_first ? bytes_of(header) : "").append(bytes_of(entry));
}

}  // namespace tracer::ctf
