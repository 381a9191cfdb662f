#include <fmt/core.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/units.h"

#include "lib/output/tables/result.h"

namespace tracer::output {
namespace {

constexpr size_t rows_in_detail = 3;

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string format_amount(uint64_t value, Unit unit) {
  if (unit == Unit::duration) return format_time(value);
  if (unit == Unit::time) return TextBuffer().decimal<9>(value).take();
  return unit == Unit::bytes ? format_size(value) : std::to_string(static_cast<int64_t>(value));
}

std::string format_cell(const Cell& cell, Unit unit) {
  if (cell.kind == Cell::Kind::text) return printable_utf8(cell.text);
  if (cell.kind == Cell::Kind::integer) return format_amount(cell.integer, unit);
  if (cell.kind != Cell::Kind::real) return "-";
  return unit == Unit::share ? fmt::format("{:.1f}%", 100 * cell.real)
                             : fmt::format("{:.2f}", cell.real);
}

bool is_detail(const Cell& cell) { return cell.histogram || cell.table; }

void write_histogram(TextBuffer& out, const Histogram& histogram, Unit unit, size_t indent) {
  constexpr uint64_t max_bar_length = 40;
  const uint64_t highest = std::ranges::max(histogram.bars, {}, &Histogram::Bar::count).count;
  std::vector<std::vector<std::string>> lines;
  for (size_t index = 0; index < histogram.bars.size(); ++index) {
    const auto& [from, to, count] = histogram.bars[index];
    // Empty bars in a row become one.
    if (count == 0 && histogram.bars[index - 1].count == 0) {
      lines.back()[2] = format_amount(to, unit);
      continue;
    }
    lines.push_back({format_amount(from, unit), "to", format_amount(to, unit),
                     std::to_string(count),
                     std::string((count * max_bar_length + highest - 1) / highest, '#')});
  }
  write_grid(out, lines, {false, true, false, false, true}, indent);
}

// Its ids and texts up to the first figure, or else its number.
std::string label_of(const Table& table, size_t row) {
  std::vector<std::string> parts;
  for (size_t column = 0; column < table.columns.size(); ++column) {
    const Unit unit = table.columns[column].unit;
    if (unit != Unit::text && unit != Unit::id) break;
    if (!table.columns[column].heading.empty())
      parts.push_back(format_cell(table.rows[row][column], unit));
  }
  return parts.empty() ? fmt::format("row {}", row + 1) : join(parts, " ");
}

void write_rows(TextBuffer& out, const Table& table, size_t indent) {
  std::vector<std::vector<std::string>> lines(table.rows.size() + 1);
  std::vector<bool> is_left;
  for (size_t column = 0; column < table.columns.size(); ++column) {
    const std::string_view heading = table.columns[column].heading;
    const Unit unit = table.columns[column].unit;
    const bool says_something = std::ranges::any_of(table.rows, [&](const Row& row) {
      const Cell& cell = row[column];
      // A state that nobody was in only makes the table wider.
      return !is_detail(cell) && cell.kind != Cell::Kind::empty &&
             (unit != Unit::duration || cell.integer != 0) &&
             (unit != Unit::text || !cell.text.empty());
    });
    if (heading.empty() || !says_something) continue;
    is_left.push_back(unit == Unit::text);
    lines[0].emplace_back(heading);
    for (size_t row = 0; row < table.rows.size(); ++row)
      lines[row + 1].push_back(format_cell(table.rows[row][column], unit));
  }
  if (table.key.empty()) {
    std::vector<std::vector<std::string>> pairs;
    for (size_t column = 0; column < is_left.size(); ++column)
      pairs.push_back({lines[0][column], lines[1][column]});
    return write_grid(out, pairs, {true, true}, indent);
  }
  write_grid(out, lines, is_left, indent);
  if (table.omitted != 0)
    out << fmt::format("{:{}}and {} more; see --top\n", "", indent, table.omitted);
}

void write_table(TextBuffer& out, const Table& table, size_t indent) {
  write_rows(out, table, indent);
  for (size_t row = 0; row < std::min(rows_in_detail, table.rows.size()); ++row) {
    for (size_t column = 0; column < table.columns.size(); ++column) {
      const Cell& cell = table.rows[row][column];
      const auto& [key, heading, unit] = table.columns[column];
      const bool has_content =
          (cell.histogram && !cell.histogram->bars.empty()) ||
          (cell.table && !cell.table->rows.empty() && !cell.table->title.empty());
      if (heading.empty() || !has_content) continue;
      out << fmt::format("\n{:{}}{}{}\n", "", indent, heading,
                         table.key.empty() ? "" : ": " + label_of(table, row));
      if (cell.table) {
        write_table(out, *cell.table, indent + 2);
      } else {
        write_histogram(out, *cell.histogram, unit, indent + 2);
      }
    }
  }
}

}  // namespace

void write_grid(TextBuffer& out, const std::vector<std::vector<std::string>>& lines,
                const std::vector<bool>& is_left, size_t indent) {
  std::vector<size_t> widths(is_left.size());
  for (const auto& line : lines) {
    for (size_t column = 0; column < line.size(); ++column)
      widths[column] = std::max(widths[column], width_of(line[column]));
  }
  for (const auto& line : lines) {
    std::string text(indent, ' ');
    for (size_t column = 0; column < line.size(); ++column) {
      const std::string padding(widths[column] - width_of(line[column]), ' ');
      text += (is_left[column] ? line[column] + padding : padding + line[column]) + "  ";
    }
    out << std::string_view(text).substr(0, text.find_last_not_of(' ') + 1) << '\n';
  }
}

void write_text(OutputStream& out, const Result& result) {
  TextBuffer& text = out.buffer();
  for (const Finding& finding : result.findings) text << printable_utf8(finding.text) << '\n';
  for (const std::string& note : result.notes) text << "Note: " << printable_utf8(note) << '\n';
  for (const Table& table : result.tables) {
    if (table.rows.empty() || table.title.empty()) continue;
    text << (text.view().empty() ? "" : "\n") << table.title << '\n';
    write_table(text, table, 2);
  }
}

}  // namespace tracer::output
