#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "lib/base/credentials.h"
#include "lib/base/error.h"
#include "lib/base/fd.h"
#include "sessiond/output/folder.h"

namespace tracer::sessiond {

// The folder that a session writes into, made and used with its owner's rights. One for a
// trace is locked against other sessions, of any daemon. If it stays empty, what was made for it is
// removed.
class OutputFolder {
 public:
  // The folder holds a trace, or is about to.
  class Taken : public Error {
   public:
    using Error::Error;
  };

  // Snapshots and ring files each get a new folder inside, so sessions can share the outer one.
  enum class Use { exclusive, shared };

  OutputFolder(const std::filesystem::path& path, Credentials owner, Use use = Use::exclusive);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder() { remove_made(); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // If the daemon chose the folder's name, what it began from. Each run of a session then gets
  // another folder beside this one.
  [[nodiscard]] const std::string& series() const { return series_; }
  void set_series(std::string series) { series_ = std::move(series); }

  [[nodiscard]] Folder open() const;

  [[nodiscard]] bool is_deleted() const;
  // If someone has moved it, takes its new path and returns true.
  bool follow_move();

  // Makes a folder for snapshots again, if someone has deleted it.
  void restore();

 private:
  void attach();
  void claim();
  void remove_made() noexcept;

  [[nodiscard]] std::filesystem::path real_path() const;

  std::filesystem::path path_;
  std::filesystem::path real_path_;  // without links
  std::string series_;
  Credentials owner_;
  std::vector<std::filesystem::path> made_;
  Fd fd_;
};

// At `path`, or if that is taken at "path-2", and so on.
std::unique_ptr<OutputFolder> first_free_folder(const std::string& path, const Credentials& user,
                                                OutputFolder::Use use);

}  // namespace tracer::sessiond
