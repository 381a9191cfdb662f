#pragma once

#include <string_view>

namespace tracer::output {

// From page/ and Chart.js; the build makes them into a source file.
extern const std::string_view page_html;
extern const std::string_view page_style;
extern const std::string_view page_script;

}  // namespace tracer::output
