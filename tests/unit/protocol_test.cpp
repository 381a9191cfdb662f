#include <gmock/gmock.h>

#include <random>

#include "lib/protocol/application.h"
#include "lib/protocol/connection.h"
#include "lib/protocol/rendezvous.h"
#include "lib/schema/schema.h"

namespace tracer {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string encode_schema(const std::vector<Field>& fields) {
  std::string bytes;
  application::Encoder out(bytes);
  out.text("shop:sale").value<uint8_t>(TRACER_LEVEL_ERROR).value<uint8_t>(TRACER_ROLE_EVENT);
  out.value<uint8_t>(fields.size());
  for (const Field& field : fields) {
    out.text(field.name).value<uint8_t>(field.type).value<uint8_t>(field.shape);
    out.value(field.length).value<uint32_t>(field.labels.size());
    for (const Label& label : field.labels) out.text(label.name).value(label.value);
  }
  return bytes;
}

const std::vector<Field> sample_fields{
    Field::string("path"),
    {"sizes", TRACER_TYPE_U16, TRACER_SHAPE_ARRAY, 3},
    {"colour", TRACER_TYPE_I32, TRACER_SHAPE_SCALAR, 0, {{"red", -1}}}};

TEST(Schema, DecodesWhatAnApplicationDeclares) {
  const EventInfo info = Schema::decode(encode_schema(sample_fields)).info();
  EXPECT_EQ(info.name, "shop:sale");
  EXPECT_EQ(info.level, TRACER_LEVEL_ERROR);
  ASSERT_EQ(info.fields.size(), 3);
  EXPECT_EQ(info.fields[0].type, "string");
  EXPECT_EQ(info.fields[1].type, "array(u16, 3)");
  EXPECT_EQ(info.fields[2].type, "enumeration");
}

TEST(Schema, NamesItsError) {
  const auto refusal = [](const std::vector<Field>& fields, const char* reason) {
    EXPECT_THAT([&] { Schema::decode(encode_schema(fields)); },
                ThrowsMessage<Error>(HasSubstr(reason)));
  };
  refusal({{"a"}, {"a"}}, "two fields 'a'");
  refusal({{"line\nbreak"}}, "printable");
  refusal({{"huge", TRACER_TYPE_U64, TRACER_SHAPE_ARRAY, 1U << 30U}}, "array 'huge'");
  refusal({{"small", TRACER_TYPE_U8, TRACER_SHAPE_SCALAR, 0, {{"big", 256}}}}, "label 'big'");
}

TEST(Schema, RefusesEveryTruncation) {
  const std::string whole = encode_schema(sample_fields);
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(Schema::decode(whole.substr(0, size)), Error) << size;
  }
}

TEST(ApplicationMessages, SurviveBeingCutAnywhere) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<std::string> sent;
    std::string wire;
    while (sent.size() < 50) {
      sent.emplace_back(random() % 300, static_cast<char>(random()));
      application::Message(wire, application::Kind::library).text(sent.back());
    }
    std::vector<std::string> received;
    std::string pending;
    for (size_t at = 0; at < wire.size();) {
      const size_t size = 1 + random() % 200;
      pending += wire.substr(at, size);
      at += size;
      std::string_view rest = pending;
      ASSERT_TRUE(
          application::take_messages(rest, [&](application::Kind, application::Decoder& body) {
            received.emplace_back(body.text());
            return !body.overran();
          }));
      pending = std::string(rest);
    }
    EXPECT_EQ(received, sent);
  }
}

TEST(CommandMessages, CarryBytesThatAreNotText) {
  const nlohmann::json message{{"path", "caf\xe9"}, {"numbers", {-1, 1.5, 1ULL << 60U}}};
  std::string bytes;
  nlohmann::json::to_cbor(message, bytes);
  EXPECT_EQ(decode_message(bytes), message);
}

TEST(CommandMessages, RefuseDeepNestingAndFalseLengths) {
  EXPECT_THROW(decode_message("\xa1\x61x" + std::string(1000000, '\x81') + '\x01'), ConnectionLost);
  EXPECT_THROW(decode_message("\x9b\x7f\xff\xff\xff\xff\xff\xff\xff"), ConnectionLost);
  EXPECT_THROW(decode_message(""), ConnectionLost);
}

TEST(Rendezvous, SpareSlashesNameTheSameInstance) {
  EXPECT_EQ(rendezvous::instance_key("/a//b/"), rendezvous::instance_key("/a/b"));
  EXPECT_NE(rendezvous::instance_key("/a/c"), rendezvous::instance_key("/a/b"));
}

}  // namespace
}  // namespace tracer
