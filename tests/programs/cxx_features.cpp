// What only C++ has: its argument types, and the places where a span can be.

#include <atomic>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

// As a C library's header would be included.
extern "C" {
#include <tracer/tracepoint.h>
TRACER_EVENT(argument, text, (string, text));
}

namespace shop {

enum class Size : uint8_t { small = 1, large = 200 };

TRACER_ENUM(size, (small, Size::small), (large, Size::large));
TRACER_EVENT(argument, numbers, (enumeration(size), size), (u8, raw), (i32, atomic), (u8, bits),
             (u64, commas));
TRACER_SPAN_EVENT(place, declared, (string, text));

void emit_arguments() {
  const std::string long_text(40, 'x');
  TRACER_EMIT(argument, text, long_text);
  TRACER_EMIT(argument, text, long_text + "y");
  TRACER_EMIT(argument, text, std::string_view("abcdef").substr(1, 3));
  TRACER_EMIT(argument, text, std::string_view());
  TRACER_EMIT(argument, text, std::string_view("cut\0off", 7));
  TRACER_EMIT(argument, text, nullptr);

  const std::atomic<int> atomic{-5};
  const struct { unsigned bits : 3; } packed{6};
  TRACER_EMIT(argument, numbers, Size::large, Size::small, atomic, packed.bits,
              std::pair<int, int>{1, 2}.second);
}

template <typename T>
void in_template(T /*unused*/) {
  TRACER_SPAN(place, template);
}

inline void in_inline_function() { TRACER_SPAN(place, inline); }

namespace {

template <typename T>
class Widget {
 public:
  Widget() : span_(TRACER_SPAN_BEGIN(place, lifetime)) {}
  ~Widget() { TRACER_SPAN_END(place, lifetime, span_); }

  void draw(const T& text) const {
    TRACER_SPAN(place, declared, text);
    [](auto number) {
      TRACER_SPAN(place, lambda);
      TRACER_PRINTF("lambda %d", number);
    }(1);
  }

 private:
  uint64_t span_;
};

void throw_through_span() {
  TRACER_SPAN(place, throw);
  throw std::runtime_error("unwinds");
}

}  // namespace
}  // namespace shop

TRACER_EVENT(place, static_object);
TRACER_EVENT(place, caught);

const struct Global {
  Global() { TRACER_EMIT(place, static_object); }
  ~Global() { TRACER_EMIT(place, static_object); }
} global;

int main() {
  shop::emit_arguments();
  shop::in_template(1);
  shop::in_template(1.0);
  shop::in_inline_function();
  shop::Widget<std::string>().draw("label");
  try {
    shop::throw_through_span();
  } catch (const std::runtime_error&) {
    TRACER_EMIT(place, caught);
  }
}
