#pragma once

#include <unistd.h>

#include "tests/support/process.h"

namespace tracer::test {

// A headless browser that asks nothing of the network, with its profile in `folder`.
inline Arguments chromium_arguments(const std::string& folder) {
  Arguments words{"chromium",
                  "--headless",
                  "--disable-gpu",
                  "--disable-quic",
                  "--no-first-run",
                  "--disable-background-networking",
                  "--disable-component-update",
                  "--disable-sync",
                  "--disable-dev-shm-usage",
                  "--user-data-dir=" + folder,
                  "--window-size=1400,1000"};
  // It refuses to start otherwise.
  if (geteuid() == 0) words.emplace_back("--no-sandbox");
  return words;
}

}  // namespace tracer::test
