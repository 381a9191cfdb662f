#pragma once

// Seeded expressions, and values on which they often go either way.

#include <random>
#include <string>
#include <vector>

namespace tracer::test {

class RandomFilters {
 public:
  // What expressions may name, as it is written in a filter. Only `integers` must not be empty.
  struct Names {
    std::vector<std::string> integers;
    std::vector<std::string> texts = {};
    std::vector<std::string> arrays = {};  // of integers; indexes go from 0 to 4
    std::vector<std::string> reals = {};   // if there are none, nor are there real constants
  };

  RandomFilters(uint64_t seed, Names names) : random_(seed), names_(std::move(names)) {}

  // Always compiles.
  std::string expression(int depth = 3);

  int64_t integer();
  double real();
  std::string text();
  size_t below(size_t limit) { return random_() % limit; }

 private:
  template <typename Choices>
  auto pick(const Choices& choices) {
    return choices[below(std::size(choices))];
  }
  std::string integer_term(int depth);
  std::string number_term(int depth);
  std::string text_test();
  std::string pattern();

  std::mt19937_64 random_;
  Names names_;
};

}  // namespace tracer::test
