// Runs the real translation to eBPF, without a daemon, on events in this process's memory.

#include "sessiond/kernel/bpf/filter_code.h"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include "lib/filter/arguments.h"
#include "lib/filter/interpreter.h"
#include "sessiond/kernel/bpf/loader.h"
#include "sessiond/kernel/bpf/maps.h"
#include "sessiond/kernel/model/arithmetic.h"
#include "tests/kernel/fixture.h"
#include "tests/support/random_filter.h"

namespace tracer::test {
namespace {

namespace bpf = sessiond::bpf;
using sessiond::kernel::Expression;
using sessiond::kernel::Source;

const Schema schema{"sample",
                    {{"tiny", TRACER_TYPE_I8},
                     {"half", TRACER_TYPE_U16},
                     {"whole", TRACER_TYPE_I32},
                     {"plain", TRACER_TYPE_U32},
                     {"wide", TRACER_TYPE_I64},
                     {"huge", TRACER_TYPE_U64},
                     Field::string("path"),
                     Field::text("name", 4),
                     {"letters", TRACER_TYPE_CHAR, TRACER_SHAPE_SEQUENCE},
                     {"three", TRACER_TYPE_I16, TRACER_SHAPE_ARRAY, 3},
                     {"some", TRACER_TYPE_U32, TRACER_SHAPE_SEQUENCE}}};
enum Place { wide = 4, huge, path_text, name_text, letters, three, some, field_count };

// Each field has a slice. A scalar is in its address, with other bits above it.
struct Sample {
  std::array<tracer_slice, field_count> fields{};
  int64_t variable = 0;
};

// For the interpreter.
struct Reader {
  const filter::Program& program;
  const Sample& sample;

  [[nodiscard]] int64_t scalar(uint16_t number) const {
    const filter::Input& input = program.inputs[number];
    if (input.origin == filter::Origin::variable) return sample.variable;
    return filter::widen(reinterpret_cast<const char*>(&sample.fields[input.index]), input.type);
  }
  bool element(uint16_t number, uint64_t index, int64_t& value) const {
    const filter::Text list = text(number);
    const Field& field = schema.fields[program.inputs[number].index];
    if (index >= list.limit) return false;
    value = filter::widen(list.data + index * field.element_size(), field.type);
    return true;
  }
  [[nodiscard]] filter::Text text(uint16_t number) const {
    const tracer_slice& slice = sample.fields[program.inputs[number].index];
    return {reinterpret_cast<const char*>(slice.address), slice.count};
  }
};

tracer_slice slice_of(const void* data, uint64_t count) {
  return {reinterpret_cast<uintptr_t>(data), count};
}

class FilterCode : public KernelTest {
 protected:
  void load(const std::string& expression) {
    if (!variables_) variables_.emplace("variables", sizeof(int64_t), 1);
    const std::array<std::string, 1> names{"limit"};
    filter_ = {filter::compile(std::array{filter::Filter(expression)},
                               {.event = &schema, .variables = names, .is_kernel = true}),
               {},
               variables_->fd()};
    std::vector<Source> sources;
    for (int64_t at = 0; at < field_count * int64_t{sizeof(tracer_slice)}; at += 16) {
      const auto word = [](int64_t offset) {
        return Expression{Expression::Kind::load_user, offset, 8, false, {Expression::context(0)}};
      };
      sources.push_back({word(at), word(at + 8), Source::From::user});
    }
    program_ = bpf::load({}, [&](bpf::Generator& code) {
      const bpf::FilterSite site{sources, code.new_label(), code.new_label(), code.new_label()};
      bpf::write_filter(code, texts_, filter_, site);
      int32_t verdict = 0;
      for (const bpf::Label label : {site.if_rejected, site.if_accepted, site.if_busy}) {
        code.place(label);
        code.exit(verdict++);
      }
    });
  }

  bool accepts(const Sample& sample) {
    variables_->at<int64_t>(0) = sample.variable;
    const Sample* argument = &sample;
    bpf_test_run_opts run{};
    run.sz = sizeof run;
    run.ctx_in = &argument;
    run.ctx_size_in = sizeof(uint64_t);
    EXPECT_EQ(bpf_prog_test_run_opts(program_.get(), &run), 0);
    EXPECT_LE(run.retval, 1U) << "an earlier run kept its text buffer";
    return run.retval == 1;
  }

  bool accepts_path(const std::string& text, const std::string& other = "") {
    Sample sample;
    sample.fields[path_text] = slice_of(text.c_str(), TRACER_UNTIL_NUL);
    sample.fields[letters] = slice_of(other.c_str(), other.size());
    return accepts(sample);
  }

  bool accepts_numbers(int64_t first, int64_t second, int64_t variable) {
    Sample sample{.variable = variable};
    sample.fields[wide].address = first;
    sample.fields[huge].address = second;
    return accepts(sample);
  }

  [[nodiscard]] bool interpreter_accepts(const Sample& sample) const {
    const filter::Program& program = filter_.program;
    return filter::interpret(program.code.data(), program.patterns.data(), Reader{program, sample});
  }

 private:
  std::optional<bpf::SharedArray> variables_;
  bpf::TextBuffers texts_;
  sessiond::kernel::EventFilter filter_;
  Fd program_;
};

// 60 of the predicate, in which {} is its number.
std::string repeated(std::string_view predicate, std::string_view joint) {
  std::vector<std::string> predicates;
  for (const int64_t number : counting(60))
    predicates.push_back(fmt::format(fmt::runtime(predicate), 7 * number));
  return join(predicates, joint);
}

TEST_F(FilterCode, AgreesWithTheInterpreter) {
  RandomFilters random(1, {{"tiny", "half", "whole", "plain", "wide", "huge", "$var.limit"},
                           {"path", "name", "letters"},
                           {"three", "some"}});
  std::array<int, 2> verdicts{};
  for (int round = 0; round < (in_guest() ? 100 : 1000); ++round) {
    const std::string expression = random.expression();
    ASSERT_NO_THROW(load(expression)) << expression;
    for (int event = 0; event < 20; ++event) {
      Sample sample{.variable = random.integer()};
      for (tracer_slice& field : sample.fields) field.address = random.integer();
      const std::array texts{random.text(), random.text().append(4, '\0'), random.text()};
      std::array<int32_t, 5> elements{};
      for (int32_t& element : elements) element = static_cast<int32_t>(random.integer());
      sample.fields[path_text] = slice_of(texts[0].c_str(), TRACER_UNTIL_NUL);
      sample.fields[name_text] = slice_of(texts[1].c_str(), 4);
      sample.fields[letters] = slice_of(texts[2].c_str(), random.below(texts[2].size() + 1));
      sample.fields[three] = slice_of(elements.data(), 3);
      sample.fields[some] = slice_of(elements.data(), random.below(elements.size() + 1));
      const bool expected = interpreter_accepts(sample);
      ASSERT_EQ(accepts(sample), expected) << expression << ", event " << event;
      ++verdicts[expected ? 1 : 0];
    }
  }
  EXPECT_THAT(verdicts, testing::Each(testing::Gt((verdicts[0] + verdicts[1]) / 10)));
}

TEST_F(FilterCode, DividesWithASign) {
  load("wide / huge == $var.limit");
  for (const auto& [left, right, quotient] : std::initializer_list<std::array<int64_t, 3>>{
           {7, 2, 3}, {-7, 2, -3}, {7, -2, -3}, {-7, -2, 3}, {INT64_MIN, -1, INT64_MIN}}) {
    EXPECT_TRUE(accepts_numbers(left, right, quotient)) << left << " / " << right;
  }
  EXPECT_FALSE(accepts_numbers(7, 0, 0));
  load("wide % huge == $var.limit");
  EXPECT_TRUE(accepts_numbers(-7, 2, -1));
  EXPECT_TRUE(accepts_numbers(7, -2, 1));
  EXPECT_FALSE(accepts_numbers(7, 0, 7));
}

TEST_F(FilterCode, SeesAsMuchOfATextAsTheTrace) {
  const std::string filler(4000, 'a');
  load(R"(path == "/*aaaaaaaaaaab*c*.txt")");
  EXPECT_TRUE(accepts_path("/" + filler + "bc.txt"));
  EXPECT_FALSE(accepts_path("/" + filler + "cb.txt"));
  EXPECT_FALSE(accepts_path("/" + filler + "bc" + filler + ".txt"));
  load("path == letters");
  EXPECT_TRUE(accepts_path(filler + "b", filler + "b"));
  EXPECT_FALSE(accepts_path(filler + "b", filler + "c"));
  EXPECT_FALSE(accepts_path(filler, filler + "b"));
  load(R"(path == "")");
  EXPECT_TRUE(accepts({})) << "what cannot be read is empty";
}

TEST_F(FilterCode, TheVerifierTakesSixtyPredicates) {
  load(repeated("wide == {}", "||"));
  EXPECT_TRUE(accepts_numbers(7 * 59, 0, 0));
  EXPECT_FALSE(accepts_numbers(8, 0, 0));
  load(repeated("(wide != {0} || huge / $var.limit > {0})", "&&"));
  EXPECT_TRUE(accepts_numbers(7 * 59, 1000, 2));
  EXPECT_FALSE(accepts_numbers(7 * 59, 1000, 3));
  load(repeated(R"((path != "/*-{0}-*x" || letters == "*{0}*"))", "&&"));
  EXPECT_TRUE(accepts_path("/a-413-x", "4413"));
  EXPECT_FALSE(accepts_path("/a-413-x", "412"));
}

TEST_F(FilterCode, StatesItsLimit) {
  std::string pattern;
  for (int part = 0; part < 50; ++part) pattern += "*a";
  EXPECT_THAT([&] { load(repeated("path == \"{}" + pattern + "\"", "||")); },
              testing::ThrowsMessage<Error>(HasSubstr("16000 eBPF instructions")));
}

}  // namespace
}  // namespace tracer::test
