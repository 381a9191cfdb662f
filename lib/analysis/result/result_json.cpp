#include <array>

#include "lib/analysis/result/result.h"
#include "lib/analysis/text/value_text.h"

namespace tracer::analysis {
namespace {

template <typename Items, typename Write>
void write_list(TextBuffer& out, const Items& items, Write write) {
  std::string_view separator;
  out << '[';
  for (const auto& item : items) {
    out << std::exchange(separator, ",");
    write(item);
  }
  out << ']';
}

TextBuffer& key(TextBuffer& out, std::string_view name) { return out << '"' << name << "\":"; }

void write_rows(TextBuffer& out, const Table& table);
void write_described(TextBuffer& out, const Table& table);

void write_cell(TextBuffer& out, const Cell& cell, void (*write_table)(TextBuffer&, const Table&)) {
  switch (cell.kind) {
    case Cell::Kind::empty:
      out << "null";
      return;
    case Cell::Kind::integer:
      out.number(cell.integer);
      return;
    case Cell::Kind::real:
      out.number(cell.real, std::chars_format::general, 6);
      return;
    case Cell::Kind::text:
      return append_json_string(out, cell.text);
    case Cell::Kind::histogram:
      return write_list(out, cell.histogram->bars, [&](const Histogram::Bar& bar) {
        ((out << R"({"from":)").number(bar.from) << R"(,"to":)").number(bar.to);
        (out << R"(,"count":)").number(bar.count) << '}';
      });
    case Cell::Kind::table:
      return write_table(out, *cell.table);
  }
}

void write_members(TextBuffer& out, const Table& table, const Row& row) {
  for (size_t column = 0; column < row.size(); ++column) {
    write_cell(key(out << (column == 0 ? "" : ","), table.columns[column].key), row[column],
               write_rows);
  }
}

void write_rows(TextBuffer& out, const Table& table) {
  write_list(out, table.rows, [&](const Row& row) {
    write_members(out << '{', table, row);
    out << '}';
  });
}

void write_described(TextBuffer& out, const Table& table) {
  constexpr std::array<std::string_view, 9> units{"text",  "id",    "count", "duration", "time",
                                                  "bytes", "share", "real",  "table"};
  append_json_string(out << R"({"key":)", table.key);
  append_json_string(out << R"(,"title":)", table.title);
  (out << R"(,"omitted":)").number(table.omitted);
  write_list(out << R"(,"columns":)", table.columns, [&](const Column& column) {
    out << R"({"key":")" << column.key << R"(","unit":")"
        << units[static_cast<size_t>(column.unit)];
    append_json_string(out << R"(","heading":)", column.heading);
    out << '}';
  });
  write_list(out << R"(,"rows":)", table.rows, [&](const Row& row) {
    write_list(out, row, [&](const Cell& cell) { write_cell(out, cell, write_described); });
  });
  out << '}';
}

void write_preamble(TextBuffer& out, const Result& result) {
  append_json_string(key(out, "kind"), result.kind);
  write_json(out << R"(,"findings":)", result.findings);
  write_json(out << R"(,"notes":)", result.notes);
}

}  // namespace

void write_json(TextBuffer& out, const std::vector<Finding>& findings) {
  write_list(out, findings, [&](const Finding& finding) {
    append_json_string(out << R"({"kind":)", finding.kind);
    append_json_string((out << R"(,"cost_ns":)").number(finding.cost_ns) << R"(,"text":)",
                       finding.text);
    out << '}';
  });
}

void write_json(TextBuffer& out, const std::vector<std::string>& texts) {
  write_list(out, texts, [&](const std::string& text) { append_json_string(out, text); });
}

void write_json_members(OutputStream& out, const Result& result) {
  TextBuffer& text = out.buffer();
  write_preamble(text, result);
  for (const Table& table : result.tables) {
    if (table.key.empty()) {
      write_members(text << ',', table, table.rows.front());
      continue;
    }
    std::string_view separator;
    const auto write_row = [&](const Row& row) {
      write_members(text << std::exchange(separator, ",") << '{', table, row);
      text << '}';
      out.flush_if_full();
    };
    key(text << ',', table.key) << '[';
    if (table.stream) table.stream(write_row);
    for (const Row& row : table.rows) write_row(row);
    text << ']';
    if (table.omitted != 0) (text << ",\"" << table.key << "_omitted\":").number(table.omitted);
  }
}

void write_described_json(TextBuffer& out, const Result& result) {
  write_preamble(out << '{', result);
  write_list(out << R"(,"tables":)", result.tables,
             [&](const Table& table) { write_described(out, table); });
  out << '}';
}

}  // namespace tracer::analysis
