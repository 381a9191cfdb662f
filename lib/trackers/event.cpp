#include "lib/trackers/event.h"

namespace tracer::trackers {

std::vector<uint8_t> find_places(const std::vector<const ctf::Node*>& nodes,
                                 std::string_view names) {
  std::string list(names);
  std::erase(list, ' ');
  const std::vector<std::string> wanted = split(list, ',');
  std::vector<uint8_t> places;
  places.reserve(nodes.size());
  for (const ctf::Node* node : nodes)
    places.push_back(std::ranges::find(wanted, node->name) - wanted.begin());
  while (!places.empty() && places.back() == wanted.size()) places.pop_back();
  return places;
}

std::vector<const ctf::Node*> fields_of(const ctf::EventClass& type) {
  std::vector<const ctf::Node*> fields;
  fields.reserve(type.fields.children.size());
  for (const ctf::Node& field : type.fields.children) fields.push_back(&field);
  return fields;
}

}  // namespace tracer::trackers
