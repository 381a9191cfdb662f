#pragma once

// Saves state as bytes and loads it again, both through one list of members. The bytes are only for
// this very program, so whoever keeps them must notice a new program and any damage.

#include <cstring>
#include <memory>
#include <ranges>
#include <string>
#include <unordered_map>
#include <vector>

#include "lib/base/binary_codec.h"

namespace tracer {

class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view bytes) : loads_(true), in_(bytes) {}

  [[nodiscard]] bool loads() const { return loads_; }
  std::string take() { return std::move(out_); }

  // Takes plain values, standard containers, and whatever has a method archive(Archive&).
  template <typename... Items>
  void operator()(Items&... items) {
    (visit(items), ...);
  }
  // Gives the one that is saved or loaded.
  template <typename Item>
  Item value(Item item) {
    visit(item);
    return item;
  }
  // The plain base of an object whose own members are not plain.
  template <typename Base>
  void base(Base& object) {
    object = value<Base>(object);
  }

 private:
  void raw(void* data, size_t size) {
    if (size == 0) return;
    if (!loads_) out_.append(static_cast<const char*>(data), size);
    if (loads_) in_.take(size).copy(static_cast<char*>(data), size);
  }

  template <typename Item>
  void visit(Item& item) {
    static_assert(!std::is_pointer_v<Item>);
    if constexpr (requires { item.archive(*this); }) {
      item.archive(*this);
    } else if constexpr (std::is_trivially_copyable_v<Item>) {
      raw(&item, sizeof item);
    } else if constexpr (requires { item.second; }) {
      (*this)(item.first, item.second);
    } else if constexpr (requires { typename Item::key_type; }) {
      visit_table(item);
    } else {
      item.resize(value(item.size()));
      if constexpr (std::ranges::contiguous_range<Item> &&
                    std::is_trivially_copyable_v<typename Item::value_type>) {
        raw(item.data(), item.size() * sizeof item[0]);
      } else {
        for (auto& element : item) visit(element);
      }
    }
  }

  // What was shared is shared again.
  template <typename Item>
  void visit(std::shared_ptr<Item>& item) {
    const size_t number =
        value(loads_ ? 0 : numbers_.try_emplace(item.get(), shared_.size()).first->second);
    if (number == shared_.size()) {
      if (loads_) item = std::make_shared<Item>();
      shared_.push_back(item);
      visit(*item);
    }
    item = std::static_pointer_cast<Item>(shared_.at(number));
  }

  // A hash table's order decides ties, so it must stay. A new entry goes first in its bucket, and a
  // new bucket first of all, so the same buckets and the reverse order give the same table.
  template <typename Table>
  void visit_table(Table& table) {
    constexpr bool is_map = requires { typename Table::mapped_type; };
    size_t size = value(table.size());
    if (loads_) table = Table();
    if constexpr (requires { table.bucket_count(); }) {
      if (const size_t buckets = value(table.bucket_count()); loads_ && buckets > 1)
        table.rehash(buckets);
    }
    std::vector<typename Table::iterator> entries;
    for (auto entry = table.begin(); entry != table.end(); ++entry) entries.push_back(entry);
    while (size-- > 0) {
      using Key = typename Table::key_type;
      if constexpr (!is_map) {
        table.insert(value(loads_ ? Key() : *entries[size]));
      } else if (loads_) {
        std::pair<Key, typename Table::mapped_type> entry;
        (*this)(entry.first, entry.second);
        table.insert(std::move(entry));
      } else {
        value(entries[size]->first);
        visit(entries[size]->second);
      }
    }
  }

  bool loads_ = false;
  binary::Decoder in_;
  std::string out_;
  std::unordered_map<const void*, size_t> numbers_;
  std::vector<std::shared_ptr<void>> shared_;
};

template <typename... Items>
std::string save(Items&... items) {
  Archive archive;
  archive(items...);
  return archive.take();
}

template <typename... Items>
void load(std::string_view bytes, Items&... items) {
  Archive archive(bytes);
  archive(items...);
}

}  // namespace tracer
