#include <memory>
#include <utility>

#include "lib/output/events/event_printer.h"
#include "lib/output/events/value_text.h"

namespace tracer::output {
namespace {

class JsonPrinter final : public EventPrinter {
 public:
  explicit JsonPrinter(Symbols& symbols) : symbols_(symbols) {}

  void print(TextBuffer& out, const ctf::Record& event, const ctf::Contents& contents) override {
    const ClassInfo& info = classes_.of(*event.type, prepare);
    JsonWriter json(out);
    json.begin_object().member("time_ns", event.time_ns).member("name", event.type->name);
    json.member("cpu", event.cpu < 0 ? std::nullopt : std::optional(event.cpu));
    json.key("context").object([&] { write_members(json, contents.contexts); });
    json.key("fields").object([&] { write_members(json, contents.fields); });
    if (info.has_labels) json.key("labels").object([&] { write_labels(json, contents.fields); });
    if (info.has_addresses)
      json.key("symbols").object([&] { write_symbols(json, event, contents); });
    json.end_object();
    out << '\n';
  }

 private:
  struct ClassInfo {
    bool has_labels = false;
    bool has_addresses = false;
  };

  static ClassInfo prepare(const ctf::EventClass& type) {
    ClassInfo info;
    for (const ctf::Node* context : type.contexts())
      info.has_addresses |= Symbols::holds_addresses(*context);
    for (const ctf::Node& field : type.fields.children) {
      info.has_labels |= !field.type->labels.empty();
      info.has_addresses |= Symbols::holds_addresses(field);
    }
    return info;
  }

  static void write_labels(JsonWriter& json, ctf::Siblings fields) {
    for (const ctf::Value& field : fields) {
      if (const std::string* label = field.node->type->label_of(field.bits))
        json.member(field.name(), *label);
    }
  }

  void write_symbols(JsonWriter& json, const ctf::Record& event, const ctf::Contents& contents) {
    const auto write = [&](const ctf::Value& address) {
      const symbols::Symbol* symbol = symbols_.resolve(address, event, contents);
      if (symbol == nullptr) return json.value(std::nullopt);
      json.begin_object().member("object", symbol->object);
      if (!symbol->function.empty()) json.member("function", symbol->function);
      if (!symbol->file.empty()) json.member("file", symbol->file).member("line", symbol->line);
      json.end_object();
    };
    for (const ctf::Siblings& part : {contents.contexts, contents.fields}) {
      for (const ctf::Value& field : part) {
        if (!Symbols::holds_addresses(*field.node)) continue;
        json.key(field.name());
        field.is_integer() ? write(field) : json.array(field.children(), write);
      }
    }
  }

  Symbols& symbols_;
  ctf::ClassCache<ClassInfo> classes_;
};

}  // namespace

std::unique_ptr<EventPrinter> make_json_printer(Symbols& symbols) {
  return std::make_unique<JsonPrinter>(symbols);
}

}  // namespace tracer::output
