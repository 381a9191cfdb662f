#include "tests/support/browser.h"

#include <fstream>

#include "lib/base/file.h"
#include "tests/support/chromium.h"

namespace tracer::test {

Json use_report(const Sandbox& sandbox, const std::string& file) {
  std::string page = read_file(sandbox.path(file)).value();
  const std::string probe =
      read_file(TRACER_SOURCE_FOLDER "/tests/support/report_probe.js").value();
  page.insert(page.find("</head>"), "<script>{" + probe + "}</script>");
  std::ofstream(sandbox.path("probed.html")) << page;

  Command browser = sandbox.command(chromium_arguments(sandbox.path("browser")));
  browser.arguments.insert(browser.arguments.end(), {"--virtual-time-budget=10000", "--dump-dom",
                                                     "file://" + sandbox.path("probed.html")});
  browser.timeout_ns = 4 * default_timeout_ns;
  const std::string shown = run_ok(browser).out;
  constexpr std::string_view mark = R"(<pre id="seen">)";
  const size_t found = shown.rfind(mark);
  if (found == std::string::npos) fail("the probe did not finish in {}", file);
  const size_t begin = found + mark.size();
  return Json::parse(shown.substr(begin, shown.find("</pre>", begin) - begin));
}

}  // namespace tracer::test
