#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <random>
#include <vector>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/ctf/read/event_decoder.h"
#include "lib/ctf/read/file_cursor.h"
#include "lib/ctf/read/metadata_file.h"
#include "lib/ctf/write/metadata_writer.h"
#include "lib/output/events/value_text.h"
#include "lib/ring/layout.h"

namespace tracer::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// A line for each record, and for each warning.
std::vector<std::string> read(const std::string& metadata, std::string bytes) {
  std::vector<std::string> lines;
  const ctf::TraceClass trace(metadata);
  lines = trace.metadata().warnings;
  const auto warn = [&](uint64_t offset, const std::string& text, size_t /*given*/ = 0) {
    lines.push_back(fmt::format("@{} {}", offset, text));
  };
  const size_t size = bytes.size();
  bytes.append(ctf::read_slack, '\xff');
  const ctf::ReadOptions options;
  ctf::FileCursor cursor(trace, {bytes.data(), size}, options, {}, warn, {});
  ctf::EventDecoder decoder;
  for (ctf::Record record; cursor.read(&record, 1) == 1;) {
    output::TextBuffer line;
    if (record.type == nullptr) {
      lines.push_back(fmt::format("lost {} {}", record.lost_events, record.lost_packets));
      continue;
    }
    const ctf::Contents contents = decoder.decode(record);
    if (decoder.error != nullptr) warn(record.header_position / 8, decoder.error);
    if (record.type->stream->has_time) line.number(record.wall_ns) << ' ';
    for (const ctf::Siblings& part : {contents.contexts, contents.fields}) {
      output::JsonWriter json(line);
      write_members(json, part);
      if (!part.empty() && part.first != contents.fields.first) line << ' ';
    }
    lines.push_back(line.take());
  }
  return lines;
}

std::string with_fields(const std::string& fields, const std::string& order = "le",
                        const std::string& before = "") {
  return "typealias integer { size = 8; } := u8; trace { byte_order = " + order + "; };" + before +
         "event { name = e; fields := struct {" + fields + "}; };";
}

TEST(CtfReader, TakesBitFieldsInBothByteOrders) {
  const std::string fields =
      "integer { size = 3; } a; integer { size = 7; signed = true; } b; integer { size = 64; align "
      "= 1; } c; u8 d : 6;";
  EXPECT_THAT(read(with_fields(fields, "le"), "\xed\x07\0\0\0\0\0\0\0\x86"s),
              ElementsAre(R"("a":5,"b":-3,"c":9223372036854775809,"d":33)"));
  EXPECT_THAT(read(with_fields(fields, "be"), "\xbf\x60\0\0\0\0\0\0\0\x61"s),
              ElementsAre(R"("a":5,"b":-3,"c":9223372036854775809,"d":33)"));
}

TEST(CtfReader, TakesFloatsOfAnyWidthAndOrder) {
  EXPECT_THAT(read(with_fields("floating_point { exp_dig = 8; mant_dig = 24; byte_order = network; "
                               "} a; floating_point { exp_dig = 5; mant_dig = 11; } b[2];"),
                   "\x3d\xcc\xcc\xcd\x00\xc1\x00\x7c"s),
              ElementsAre(R"("a":0.1,"b":[-2.5,"inf"])"));
}

TEST(CtfReader, FollowsPathsToLengthsAndTags) {
  const std::string before = R"(env { two = 2; }; stream { event.context := struct { u8 outer; }; };
      enum kind : u8 { none, "_some" = 1 ... 5, }; variant option { struct { } none; u8 _some[event.fields.head.n]; };
      typedef u8 pair[env.two]; typealias integer { size = 16; align = 16; } := unsigned short;)";
  const std::string fields =
      "struct { u8 n; } head; enum kind tag; variant option <tag> v; pair "
      "grid[stream.event.context.outer]; "
      "struct { u8 n; integer { size = 8; encoding = UTF8; } s[n]; } list[head.n]; unsigned short "
      "x, y;";
  EXPECT_THAT(
      read(with_fields(fields, "le", before),
           "\x01\xee\x02\x03\x07\x08\x09\x0a\x01"
           "a"
           "\x03"
           "b\0c"
           "\x01\x01\x02\0"s)
          .front(),
      R"("outer":1 "head":{"n":2},"tag":3,"v":[7,8],"grid":[[9,10]],"list":[{"n":1,"s":"a"},{"n":3,"s":"b"}],"x":257,"y":2)");
}

TEST(CtfReader, ExtendsShortTimestampsOnTheirClock) {
  const std::string before =
      "clock { name = slow; freq = 1000; offset_s = 10; offset = -500; };"
      "stream { event.header := struct { integer { size = 8; map = clock.slow.value; } when; }; };";
  EXPECT_THAT(read(with_fields("u8 n;", "le", before), "\xfa\x01\x04\x02"),
              ElementsAre(R"(9750000000 "n":1)", R"(9760000000 "n":2)"));
}

TEST(CtfReader, PutsAnotherTracersLossAfterThePacketThatCountsIt) {
  const std::string before =
      "stream { packet.context := struct { u8 packet_size, events_discarded; }; };";
  EXPECT_THAT(read(with_fields("u8 n;", "le", before), "\x18\0\x01\x18\x05\x02\x18\x05\x08"s),
              ElementsAre(R"("n":1)", R"("n":2)", "lost 5 0", R"("n":8)"));
}

TEST(CtfReader, RefusesWhatItCannotReadByName) {
  std::string deep = "u8 x;";
  std::string wide = "struct s0 { u8 a; };";
  for (int level = 0; level < 5000; ++level) deep.insert(0, "struct {").append("} x;");
  for (int level = 1; level < 60; ++level)
    wide += fmt::format("struct s{} {{ struct s{} a, b; }};", level, level - 1);
  const auto parse_error = [](const std::string& metadata) {
    return ctf::parse_metadata(metadata).error;
  };
  EXPECT_THAT(parse_error(with_fields(deep)), HasSubstr("over 64 deep"));
  EXPECT_THAT(parse_error(with_fields("", "le", wide)), HasSubstr("over 65536 fields"));
  EXPECT_THAT(parse_error(with_fields("\n\ninteger { size = 128; } x;")),
              HasSubstr("line 3: a number has 1 to 64 bits"));
  EXPECT_THAT([] { read("hello", ""); }, ThrowsMessage<Error>(HasSubstr("line 1")));
  EXPECT_THAT(read(with_fields("u8 x[missing];"), "a"),
              ElementsAre(HasSubstr("no integer 'missing'")));
  EXPECT_THAT(read(with_fields(""), "a"), ElementsAre(HasSubstr("no size")));
  const std::string huge = "\xff\xff\xff\xff\xff\xff\xff\x7f";
  EXPECT_THAT(read(with_fields("integer { size = 64; } n; u8 x[n];"), huge),
              ElementsAre(HasSubstr("past the packet's end")));
  EXPECT_THAT(read(with_fields("integer { size = 64; } n; struct { } x[n];"), huge).front(),
              HasSubstr("far more fields than bytes"));
  EXPECT_THAT(read(with_fields("u8 n; struct { u8 a[n], b[n]; } x[1000000];"), "\0"s),
              ElementsAre(HasSubstr("far more fields than bytes")));
}

// Fragments of CTF 2, in which "u8" is an alias.
std::string fragments(const std::vector<std::string>& later) {
  std::string text =
      "\x1e"
      R"({"type": "preamble", "version": 2})"
      "\x1e"
      R"({"type": "field-class-alias", "name": "u8", "field-class": {"type": "fixed-length-unsigned-integer", "length": 8, "byte-order": "little-endian"}})";
  for (const std::string& fragment : later) text += '\x1e' + fragment;
  return text;
}

std::string with_field_class(const std::string& field) {
  return fragments(
      {R"({"type": "data-stream-class"})",
       R"({"type": "event-record-class", "payload-field-class": {"type": "structure", "member-classes": [{"name": "n", "field-class": "u8"}, {"name": "x", "field-class": )" +
           field + "}]}}"});
}

TEST(CtfReader, TakesTheFieldClassesThatAreNewInVersion2) {
  for (
      const auto& [field, bytes, expected] : std::vector<std::array<std::string, 3>>{
          {R"({"type": "variable-length-signed-integer"})", "\xe4\x7e", "-156"},
          {R"({"type": "fixed-length-boolean", "length": 8, "byte-order": "big-endian"})", "\x02",
           "true"},
          {R"({"type": "null-terminated-string", "encoding": "utf-16be"})",
           "\0\xe9\xd8\x3d\xde\0\0\0"s, R"("é😀")"},
          {R"({"type": "dynamic-length-blob", "length-field-location": {"path": ["n"]}})", "\x09",
           "[9]"},
          {R"({"type": "optional", "field-class": "u8", "selector-field-location": {"path": ["n"]}, "selector-field-ranges": [[2, 5]]})",
           "", "null"},
          {R"({"type": "fixed-length-unsigned-integer", "length": 8, "byte-order": "little-endian", "bit-order": "last-to-first"})",
           "\x01", "128"}}) {
    EXPECT_THAT(read(with_field_class(field), "\x01" + bytes),
                ElementsAre(R"("n":1,"x":)" + expected));
  }
}

TEST(CtfReader, HasTheSameLimitsInVersion2) {
  std::string deep = R"("u8")";
  for (int level = 0; level < 5000; ++level)
    deep.insert(0, R"({"type": "static-length-array", "length": 1, "element-field-class": )")
        .append("}");
  const auto complaints = [](const std::string& metadata) {
    const ctf::TraceClass trace(metadata);
    return trace.metadata().error + join(trace.metadata().warnings, "\n");
  };
  EXPECT_THAT(complaints(with_field_class(deep)), HasSubstr("deep"));
  EXPECT_THAT(
      complaints(with_field_class(
          R"({"type": "fixed-length-bit-array", "length": 128, "byte-order": "big-endian"})")),
      HasSubstr("1 to 64 bits"));
  EXPECT_THAT(complaints(with_field_class(R"({"type": "tensor"})")), HasSubstr("'tensor'"));
  EXPECT_THAT(
      [] {
        read(
            "\x1e"
            R"({"type": "preamble", "version": 3})",
            "");
      },
      ThrowsMessage<Error>(HasSubstr("3")));
  EXPECT_THAT(read(with_field_class(R"({"type": "variable-length-unsigned-integer"})"),
                   std::string(20, '\xff')),
              ElementsAre(HasSubstr("64 bits")));
  // A crash may cut the last fragment short.
  EXPECT_THAT(read(with_field_class(R"("u8")") + "\x1e{\"type\": \"ev", "\x01\x02"),
              testing::Contains(R"("n":1,"x":2)"));
}

TEST(CtfReader, WarnsOfAnIdThatIsDeclaredTwice) {
  const auto warning = ElementsAre(HasSubstr("'heat' and 'rate' both have the id 4"));
  EXPECT_THAT(read("trace { byte_order = le; }; event { name = heat; id = 4; }; event { name = "
                   "rate; id = 4; };",
                   ""),
              warning);
  EXPECT_THAT(read(fragments({R"({"type": "data-stream-class"})",
                              R"({"type": "event-record-class", "id": 4, "name": "heat"})",
                              R"({"type": "event-record-class", "id": 4, "name": "rate"})"}),
                   ""),
              warning);
}

// Random schemas and events, in the form that the consumer daemon writes.
class RoundTrip {
 public:
  explicit RoundTrip(uint64_t seed, const ctf::MetadataWriter& writer = ctf::ctf_1_8)
      : random_(seed), schemas_(1 + random_() % 5) {
    metadata = writer.describe_trace({{}, "", 0, {}}) + writer.describe_stream_class(1, {});
    for (size_t number = 0; number < schemas_.size(); ++number) {
      schemas_[number].name = "random";
      for (uint64_t left = random_() % 7; left > 0; --left)
        schemas_[number].fields.push_back(random_field(fmt::format("struct{}", left)));
      metadata += writer.describe_event(1, id_of(number), schemas_[number], true);
    }
    for (uint64_t number = 0; number < 4; ++number) add_packet(number);
  }

  std::string metadata;
  std::string bytes;
  std::vector<std::string> lines;
  std::vector<size_t> packet_offsets;

 private:
  static uint32_t id_of(size_t number) { return number * 2000; }

  Field random_field(const std::string& name) {
    const auto shape = static_cast<tracer_shape>(random_() % 4);
    return shape == TRACER_SHAPE_STRING
               ? Field::string(name)
               : Field{name, static_cast<tracer_type>(random_() % 8), shape, 3};
  }

  std::string add_integer(const Field& field, std::string& records) {
    const unsigned spare = 64 - 8 * field.element_size();
    const uint64_t value = random_();
    records.append(reinterpret_cast<const char*>(&value), field.element_size());
    return field.is_signed() ? std::to_string(static_cast<int64_t>(value << spare) >> spare)
                             : std::to_string(value << spare >> spare);
  }

  std::string add_field(const Field& field, std::string& records) {
    const std::string key = fmt::format(R"("{}":)", field.name);
    const uint32_t count = field.shape == TRACER_SHAPE_ARRAY ? field.length : random_() % 5;
    if (field.shape == TRACER_SHAPE_SCALAR) return key + add_integer(field, records);
    if (field.shape == TRACER_SHAPE_STRING) {
      records += std::string(count, 's') + '\0';
      return fmt::format(R"({}"{}")", key, std::string(count, 's'));
    }
    if (field.shape == TRACER_SHAPE_SEQUENCE)
      records.append(reinterpret_cast<const char*>(&count), sizeof count);
    std::vector<std::string> elements(count);
    for (std::string& element : elements) element = add_integer(field, records);
    return (field.shape == TRACER_SHAPE_SEQUENCE
                ? fmt::format(R"("_{}_length":{},)", field.name, count)
                : "") +
           key + "[" + join(elements, ",") + "]";
  }

  void add_packet(uint64_t number) {
    const uint64_t begin = time_;
    std::string records;
    for (int event = 0; event < 20; ++event) {
      const size_t type = random_() % schemas_.size();
      const uint64_t gap = random_() % (ring::compact_time_range * 5 / 4);
      std::array<char, TRACER_EXTENDED_SIZE> header{};
      records.append(header.data(), ring::encode_header(header.data(), id_of(type), time_ += gap,
                                                        gap < ring::compact_time_range));
      std::vector<std::string> fields;
      for (const Field& field : schemas_[type].fields) fields.push_back(add_field(field, records));
      lines.push_back(fmt::format("{} {}", time_, join(fields, ",")));
    }
    const uint64_t bits = 8 * (sizeof(ctf::PacketHeader) + records.size());
    const ctf::PacketHeader header{
        ctf::packet_magic, {}, 1, 0, begin, time_, bits, bits, number, 0, 0};
    packet_offsets.push_back(bytes.size());
    bytes.append(reinterpret_cast<const char*>(&header), sizeof header).append(records);
  }

  std::mt19937_64 random_;
  std::vector<Schema> schemas_;
  uint64_t time_ = 5'000'000'000;
};

TEST(CtfReader, ReadsBackWhatOurWriterDescribes) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const RoundTrip trip(seed / 2, seed % 2 == 0 ? ctf::ctf_1_8 : ctf::ctf_2);
    ASSERT_EQ(read(trip.metadata, trip.bytes), trip.lines) << "seed " << seed;
  }
}

TEST(CtfReader, LosesOnlyTheDamagedPacket) {
  const RoundTrip trip(7);
  const size_t second_packet = trip.packet_offsets[1];
  // Each field of the header but the instance and the counters, and then the first event's id.
  for (const size_t offset : {0, 4, 20, 38, 48, 55, 56, 60, 84}) {
    std::string bytes = trip.bytes;
    bytes[second_packet + offset] ^= 0x28;
    const std::vector<std::string> lines = read(trip.metadata, bytes);
    EXPECT_THAT(lines, testing::Contains(testing::StartsWith("@"))) << offset;
    EXPECT_THAT(lines,
                testing::IsSupersetOf(std::vector(trip.lines.begin(), trip.lines.begin() + 20)))
        << offset;
    EXPECT_THAT(lines,
                testing::IsSupersetOf(std::vector(trip.lines.begin() + 40, trip.lines.end())))
        << offset;
  }
}

TEST(CtfReader, ReadsTheWholeEventsOfACutPacket) {
  const RoundTrip trip(7);
  std::vector<std::string> expected(trip.lines.begin(), trip.lines.end() - 1);
  expected.insert(expected.begin() + 60,
                  fmt::format("@{} the file ends inside this packet; its whole events are read",
                              trip.packet_offsets[3]));
  EXPECT_EQ(read(trip.metadata, trip.bytes.substr(0, trip.bytes.size() - 1)), expected);
}

TEST(ValueText, IsValidAndHarmlessWhateverTheBytes) {
  const std::string hostile = "a\"\\\n\x1b[2J\x7f\xc2\x9b é \xff\xed\xa0\x80\xe2\x82";
  output::TextBuffer out;
  append_json_string(out, hostile);
  EXPECT_EQ(out.take(), R"("a\"\\\n\u001b[2J\u007f\u009b é \ufffd\ufffd\ufffd\ufffd\ufffd\ufffd")");
  append_printable(out, hostile);
  EXPECT_EQ(out.take(), R"(a"\\n\x1b[2J\x7f\xc2\x9b é \xff\xed\xa0\x80\xe2\x82)");
}

}  // namespace
}  // namespace tracer::test
