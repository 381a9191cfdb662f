#include "sessiond/kernel/bpf/text_code.h"

#include <tracer/abi/module.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "lib/ring/ring_file.h"
#include "sessiond/kernel/bpf/maps.h"

namespace tracer::sessiond::bpf {
namespace {

constexpr int64_t longest = TRACER_KERNEL_MAX_PART;
constexpr int64_t word = 8;
constexpr int64_t max_search_steps = 1 << 18;  // more than 32 words at each of 4096 places

struct Buffer {
  uint64_t is_taken;
  uint64_t length;  // of the subject
  // A search tries the needle at each place from `start` to `last`.
  uint64_t start;
  uint64_t last;
  uint64_t needle_size;
  uint64_t compared;  // bytes of the needle, at this place
  char subject[longest + 256 + word];
  char needle[longest + word];
};

constexpr Address in_buffer(size_t member) { return {held, static_cast<int64_t>(member)}; }

constexpr Address length = in_buffer(offsetof(Buffer, length));
constexpr Address start = in_buffer(offsetof(Buffer, start));
constexpr Address last = in_buffer(offsetof(Buffer, last));
constexpr Address needle_size = in_buffer(offsetof(Buffer, needle_size));
constexpr Address compared = in_buffer(offsetof(Buffer, compared));
constexpr int64_t subject = offsetof(Buffer, subject);
constexpr int64_t needle = offsetof(Buffer, needle);

uint64_t as_number(std::string_view bytes) {
  uint64_t number = 0;
  std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  return number;
}

// Compares one word. As bpf_loop's callback it is verified once, whereas a loop would be for each
// of its turns.
void write_search_step(Generator& code) {
  const Label more_words = code.new_label();
  const Label next_place = code.new_label();
  const Label stop = code.new_label();
  const auto load_word = [&](Register at, int64_t text) {
    code.jump_if(at, BPF_JGT, longest, stop);
    code.apply(BPF_ADD, at, held);
    code.load(word, at, {at, text});
  };
  code.load(8, held, {r2});
  code.load(8, r1, start);
  code.load(8, r2, compared);
  code.move(r0, r1);
  code.apply(BPF_ADD, r0, r2);
  load_word(r0, subject);
  code.move(r3, r2);
  load_word(r3, needle);
  code.apply(BPF_XOR, r0, r3);
  code.apply(BPF_ADD, r2, word);
  code.load(8, r3, needle_size);
  code.jump_if(r2, BPF_JLT, r3, more_words);

  code.apply(BPF_SUB, r2, r3);
  code.apply(BPF_LSH, r2, 3);
  code.apply(BPF_LSH, r0, r2);  // drops what lies past the needle's end
  code.jump_if(r0, BPF_JEQ, 0, stop);
  code.jump(next_place);

  code.place(more_words);
  code.jump_if(r0, BPF_JNE, 0, next_place);
  code.store(8, compared, r2);
  code.exit(0);

  code.place(next_place);
  code.apply(BPF_ADD, r1, 1);
  code.store(8, start, r1);
  code.store(8, compared, 0);
  code.load(8, r2, last);
  code.jump_if(r1, BPF_JGT, r2, stop);
  code.exit(0);
  code.place(stop);
  code.exit(1);
}

}  // namespace

int TextBuffers::fd() {
  if (!array_) {
    array_ = create_array("tracer_texts", sizeof(Buffer),
                          tracer::ring::possible_cpus() * Rings::scratch_count);
  }
  return array_.get();
}

TextCode::TextCode(Generator& code, TextBuffers& buffers)
    : code_(code), buffers_(buffers), first_(code.new_slot()), second_(code.new_slot()) {
  code_.move(held, 0);
}

void TextCode::take_buffer(Label if_none) {
  const Label retry = code_.new_label();
  const Label done = code_.new_label();
  code_.jump_if(held, BPF_JNE, 0, done);
  code_.place(retry);
  code_.call(BPF_FUNC_get_smp_processor_id);
  code_.apply(BPF_MUL, r0, Rings::scratch_count);
  code_.apply(BPF_ADD, r0, held);
  code_.store(4, first_, r0);
  code_.jump_if(held, BPF_JGE, Rings::scratch_count, if_none);
  code_.apply(BPF_ADD, held, 1);
  code_.look_up(buffers_.fd(), first_, if_none);
  code_.move(r1, 1);
  code_.atomic(BPF_XCHG, {r0}, r1);
  code_.jump_if(r1, BPF_JNE, 0, retry);
  code_.move(held, r0);
  code_.place(done);
}

void TextCode::release_buffer() {
  const Label done = code_.new_label();
  code_.jump_if(held, BPF_JEQ, 0, done);
  code_.store(8, in_buffer(offsetof(Buffer, is_taken)), 0);
  code_.place(done);
}

// Leaves the length in r0, and a NUL after the text.
void TextCode::read(const filter::Input& input, const kernel::Source& source, int64_t place) {
  const Label measured = code_.new_label();
  if (input.shape == TRACER_SHAPE_SEQUENCE) {
    code_.evaluate_up_to(source.count, longest);
    code_.store(8, first_, r0);
  }
  code_.evaluate(source.value);
  code_.move(r3, r0);
  if (input.shape == TRACER_SHAPE_SEQUENCE) {
    code_.load(8, r2, first_);
    code_.apply(BPF_ADD, r2, 1);
  } else {
    const bool is_array = input.shape == TRACER_SHAPE_ARRAY;
    code_.move(r2, is_array ? std::min<int64_t>(input.length, longest) + 1 : longest);
  }
  code_.copy_text(source.from, {held, place});
  code_.apply(BPF_SUB, r0, 1);
  code_.jump_if(r0, BPF_JSGE, 0, measured);
  code_.move(r0, 0);
  code_.store(1, {held, place}, r0);
  code_.place(measured);
}

void TextCode::read_subject(const filter::Input& input, const kernel::Source& source) {
  read(input, source, subject);
  code_.store(8, length, r0);
}

void TextCode::expect(Address text, std::string_view bytes, Label if_not) {
  while (!bytes.empty()) {
    const size_t size = std::bit_floor(std::min<size_t>(bytes.size(), word));
    code_.load(size, r0, text);
    code_.jump_if(r0, BPF_JNE, code_.constant(as_number(bytes.substr(0, size)), r1), if_not);
    bytes.remove_prefix(size);
    text.offset += static_cast<int64_t>(size);
  }
}

// Leaves `start` where the needle is.
void TextCode::search(Label if_absent) {
  code_.store(8, compared, 0);
  code_.store(8, second_, held);
  code_.move(r1, max_search_steps);
  code_.address_of_callback(r2, write_search_step);
  code_.address_of(r3, second_);
  code_.move(r4, 0);
  code_.call(BPF_FUNC_loop);
  code_.load(8, r0, start);
  code_.load(8, r1, last);
  code_.jump_if(r0, BPF_JGT, r1, if_absent);
}

// The ends have fixed places. Each part between them is best taken at the first place that it fits.
void TextCode::match(std::string_view pattern, Label if_not) {
  const size_t first_gap = pattern.find(filter::wildcard);
  const size_t last_gap = pattern.rfind(filter::wildcard);
  int64_t unmatched = std::ssize(pattern) - std::ranges::count(pattern, filter::wildcard);
  code_.load(8, r2, length);
  code_.jump_if(r2, first_gap == std::string_view::npos ? BPF_JNE : BPF_JLT, unmatched, if_not);
  expect({held, subject}, pattern.substr(0, first_gap), if_not);
  if (first_gap == std::string_view::npos) return;

  if (const std::string_view suffix = pattern.substr(last_gap + 1); !suffix.empty()) {
    code_.apply(BPF_SUB, r2, std::ssize(suffix));
    code_.jump_if(r2, BPF_JGT, longest, if_not);
    code_.apply(BPF_ADD, r2, held);
    expect({r2, subject}, suffix, if_not);
  }
  unmatched -= static_cast<int64_t>(first_gap);
  if (first_gap != last_gap) code_.move(r0, static_cast<int64_t>(first_gap));
  for (size_t gap = first_gap; gap != last_gap;) {
    const size_t next_gap = pattern.find(filter::wildcard, gap + 1);
    const std::string_view part = pattern.substr(gap + 1, next_gap - gap - 1);
    code_.store(8, start, r0);
    code_.load(8, r0, length);
    code_.apply(BPF_SUB, r0, unmatched);
    code_.store(8, last, r0);
    code_.store(8, needle_size, std::ssize(part));
    for (int64_t at = 0; at < std::ssize(part); at += word) {
      code_.store(word, {held, needle + at}, code_.constant(as_number(part.substr(at)), r1));
    }
    search(if_not);
    code_.apply(BPF_ADD, r0, std::ssize(part));
    unmatched -= std::ssize(part);
    gap = next_gap;
  }
}

// A search at one place, for the other text with its NUL.
void TextCode::compare_with(const filter::Input& input, const kernel::Source& source,
                            Label if_unequal) {
  read(input, source, needle);
  code_.apply(BPF_ADD, r0, 1);
  code_.store(8, needle_size, r0);
  code_.store(8, start, 0);
  code_.store(8, last, 0);
  search(if_unequal);
}

}  // namespace tracer::sessiond::bpf
