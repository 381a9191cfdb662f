#pragma once

#include "lib/protocol/ring_folder.h"
#include "sessiond/output/output_folder.h"

namespace tracer::sessiond {

// A session's rings as files, with all that `tracer recover` needs beside them. It is deleted with
// the session, so it is left only by a daemon that died.
class RingFolder {
 public:
  RingFolder(const std::string& shm_path, const std::string& session, const Credentials& owner);
  RingFolder(const RingFolder&) = delete;
  RingFolder& operator=(const RingFolder&) = delete;
  ~RingFolder();

  [[nodiscard]] std::string shm_path() const { return parent_.path(); }

  void describe(std::string_view record) { append(description_, record); }
  // Only about the latest 8 MiB are kept.
  void add_state(std::string_view records);

  Fd create_rings(const ring_folder::Rings& rings);
  void remove_rings(const std::string& name) const;

 private:
  struct Log {
    Fd file;
    uint64_t size = 0;
  };

  [[nodiscard]] Fd create(const std::string& name) const;
  void append(Log& log, std::string_view bytes) const;

  OutputFolder parent_;
  Folder folder_;
  Log description_;
  Log state_;
};

}  // namespace tracer::sessiond
