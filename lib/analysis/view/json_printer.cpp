#include <memory>
#include <utility>

#include "lib/analysis/text/value_text.h"
#include "lib/analysis/view/event_printer.h"

namespace tracer::analysis {
namespace {

class JsonPrinter final : public EventPrinter {
 public:
  explicit JsonPrinter(Symbols& symbols) : symbols_(symbols) {}

  void print(TextBuffer& out, const ctf::Record& event, const ctf::Contents& contents) override {
    const Note& note = notes_.of(*event.type, prepare);
    (out << R"({"time_ns":)").number(event.time_ns) << note.name;
    event.cpu < 0 ? out << "null" : out.number(event.cpu);
    append_json_members(out << R"(,"context":{)", contents.contexts);
    append_json_members(out << R"(},"fields":{)", contents.fields);
    if (note.has_labels) print_labels(out << R"(},"labels":{)", contents.fields);
    if (note.has_addresses) print_symbols(out << R"(},"symbols":{)", event, contents);
    out << "}}\n";
  }

 private:
  struct Note {
    std::string name;
    bool has_labels = false;
    bool has_addresses = false;
  };

  static Note prepare(const ctf::EventClass& type) {
    Note note{R"(,"name":)" + json_string(type.name) + R"(,"cpu":)"};
    for (const ctf::Node* context : type.contexts())
      note.has_addresses |= Symbols::holds_addresses(*context);
    for (const ctf::Node& field : type.fields.children) {
      note.has_labels |= !field.type->labels.empty();
      note.has_addresses |= Symbols::holds_addresses(field);
    }
    return note;
  }

  static void print_labels(TextBuffer& out, ctf::Siblings fields) {
    std::string_view opening = "\"";
    for (const ctf::Value& field : fields) {
      const std::string* label = field.node->type->label_of(field.bits);
      if (label != nullptr)
        append_json_string(out << std::exchange(opening, ",\"") << field.name() << "\":", *label);
    }
  }

  void print_symbols(TextBuffer& out, const ctf::Record& event, const ctf::Contents& contents) {
    std::string_view opening = "\"";
    for (const ctf::Siblings& part : {contents.contexts, contents.fields}) {
      for (const ctf::Value& field : part) {
        if (!Symbols::holds_addresses(*field.node)) continue;
        out << std::exchange(opening, ",\"") << field.name() << "\":";
        if (field.is_integer()) {
          print_symbol(out, symbols_.resolve(field, event, contents));
          continue;
        }
        std::string_view separator;
        out << '[';
        for (const ctf::Value& frame : field.children())
          print_symbol(out << std::exchange(separator, ","),
                       symbols_.resolve(frame, event, contents));
        out << ']';
      }
    }
  }

  static void print_symbol(TextBuffer& out, const Symbol* symbol) {
    if (symbol == nullptr) {
      out << "null";
      return;
    }
    append_json_string(out << R"({"object":)", symbol->object);
    if (!symbol->function.empty()) append_json_string(out << R"(,"function":)", symbol->function);
    if (!symbol->file.empty()) {
      append_json_string(out << R"(,"file":)", symbol->file);
      (out << R"(,"line":)").number(symbol->line);
    }
    out << '}';
  }

  Symbols& symbols_;
  ctf::ClassNotes<Note> notes_;
};

}  // namespace

std::unique_ptr<EventPrinter> make_json_printer(Symbols& symbols) {
  return std::make_unique<JsonPrinter>(symbols);
}

}  // namespace tracer::analysis
