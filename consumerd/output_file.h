#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lib/base/credentials.h"
#include "lib/base/fd.h"

namespace tracer::consumerd {

// A folder in which files are made with its owner's rights, and through no link.
struct OutputFolder {
  Fd fd;  // empty for a session without output
  Credentials owner;
  bool may_have_remains = false;  // of a consumer that died
};

// A file that is made on first use and only ever grows by whole pieces, since readers refuse a
// trace with half a packet or half a declaration in it.
class OutputFile {
 public:
  OutputFile(const OutputFolder& folder, std::string subfolder, std::string name);

  // Throws SystemError, and then leaves the file as it was.
  void append(std::string_view head, std::string_view body = {});
  void truncate(uint64_t size);

  // Goes on in a new file. If `replaces`, the one that has the name is deleted.
  void switch_to(std::string name, bool replaces);

  // Takes over the file of an earlier consumer, and cuts it back. One that is gone is begun anew.
  void resume(std::string name, uint64_t size);

  [[nodiscard]] uint64_t size() const { return size_; }

 private:
  [[nodiscard]] Fd open_subfolder() const;
  [[nodiscard]] Fd reopen() const;
  void create();

  const OutputFolder& folder_;
  std::string subfolder_;
  std::string name_;
  Fd fd_;
  uint64_t size_ = 0;
  // Of metadata that an earlier consumer wrote. The same text is appended again, and not rewritten.
  uint64_t inherited_ = 0;
};

}  // namespace tracer::consumerd
