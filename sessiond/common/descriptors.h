#pragma once

// Applications may not take the last descriptors, and a few are held back even from sessions. So a
// command always gets an answer, and an application that is turned away can be named.

#include <string>
#include <vector>

#include "lib/base/fd.h"

namespace tracer::sessiond {

// The kernel gives the lowest free number, so a high one shows that the table is nearly full.
bool is_among_last_descriptors(const Fd& newest);

// The cause and the remedy.
std::string out_of_descriptors();

// Accepts connections also when the table is full. One thread uses it.
class Acceptor {
 public:
  explicit Acceptor(size_t spares) : wanted_(spares) { restock(); }

  // Empty if there is none.
  Fd accept(int listener);

 private:
  void restock();

  size_t wanted_;
  std::vector<Fd> spares_;
};

}  // namespace tracer::sessiond
