#include "lib/analysis/report/report.h"

#include "lib/analysis/report/page_files.h"
#include "lib/analysis/report/timeline.h"
#include "lib/analysis/text/value_text.h"
#include "lib/base/error.h"

namespace tracer::analysis {
namespace {

constexpr size_t largest_page = 20 * mebibyte;

void shorten(std::string& text, size_t longest) {
  if (text.size() > longest)
    text = text.substr(0, longest / 2) + "..." + text.substr(text.size() - longest / 2 + 3);
}

void shorten(Table& table, size_t longest) {
  for (Row& row : table.rows) {
    for (Cell& cell : row) {
      shorten(cell.text, longest);
      if (cell.table) shorten(*cell.table, longest);
    }
  }
}

// No text of the trace can then end the script element or begin a comment.
std::string without_markup(std::string_view json) {
  std::string safe;
  safe.reserve(json.size());
  for (const char letter : json) {
    if (letter == '<') {
      safe += "\\u003c";
    } else {
      safe += letter;
    }
  }
  return safe;
}

std::string fill_page(std::string_view json) {
  std::string page;
  std::string_view rest = page_html;
  const std::string data = without_markup(json);
  for (const auto& [mark, part] :
       {std::pair<std::string_view, std::string_view>("/*style*/", page_style),
        {"/*data*/", data},
        {"/*script*/", page_script}}) {
    const size_t at = rest.find(mark);
    page.append(rest.substr(0, at)).append(part);
    rest.remove_prefix(at + mark.size());
  }
  return page.append(rest);
}

}  // namespace

Report make_report(Inquiry& inquiry, const std::string& title,
                   const Inquiry::OnProgress& on_progress) {
  std::vector<const Kind*> kinds;
  std::vector<std::string> left_out;
  for (const Kind& kind : all_kinds()) {
    if (auto reason = why_impossible(kind, inquiry.enabled())) {
      left_out.push_back(std::move(*reason));
    } else {
      kinds.push_back(&kind);
    }
  }
  inquiry.prepare(kinds, part::history | part::spans);
  Timeline timeline(inquiry.study());
  inquiry.study().model.subscribe(timeline);
  inquiry.read(on_progress);

  Report report;
  std::vector<Result> results;
  const PathAnalysis* path = nullptr;
  for (size_t index = 0; index < kinds.size(); ++index) {
    try {
      results.push_back(inquiry.conclude(index));
    } catch (const SystemError&) {
      throw;
    } catch (const Error& error) {
      left_out.push_back(fmt::format("{}: {}", kinds[index]->name, error.what()));
      continue;
    }
    for (Finding& finding : results.back().findings) {
      shorten(finding.text, 1000);
      report.findings.push_back(finding);
    }
    if (path == nullptr) path = dynamic_cast<const PathAnalysis*>(&inquiry.analysis(index));
  }
  // A path explains what the others only measure, and spans are what the user cares about.
  std::ranges::stable_sort(report.findings, std::greater(), [](const Finding& finding) {
    return std::tuple(finding.kind == "critical-path", finding.kind == "spans", finding.cost_ns);
  });

  // The first attempt fits unless the trace's names are of unusual length.
  for (size_t slices = 300'000, longest_text = 1024;; slices /= 2, longest_text /= 2) {
    TextBuffer json;
    append_json_string(json << R"({"title":)", title);
    inquiry.describe_trace(json << ',');
    write_json(json << R"(,"findings":)", report.findings);
    write_json(json << R"(,"caveats":)", inquiry.caveats());
    write_json(json << R"(,"left_out":)", left_out);
    std::string_view separator;
    json << R"(,"results":[)";
    for (Result& result : results) {
      for (Table& table : result.tables) shorten(table, longest_text);
      write_described_json(json << std::exchange(separator, ","), result);
    }
    timeline.write(json << R"(],"timeline":)", path, slices);
    report.html = fill_page((json << '}').view());
    if (report.html.size() < largest_page) return report;
    if (longest_text < 32)
      fail("the report would be over 20 MiB; narrow it with --begin and --end");
  }
}

}  // namespace tracer::analysis
