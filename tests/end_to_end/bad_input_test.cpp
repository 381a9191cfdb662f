// Names and messages that no well-behaved peer sends: docs/security.md.

#include "lib/base/error.h"
#include "lib/base/units.h"
#include "lib/base/unix_socket.h"
#include "lib/protocol/application.h"
#include "lib/protocol/rendezvous.h"
#include "tests/end_to_end/command_fixture.h"
#include "tests/support/raw_peer.h"

namespace tracer::test {
namespace {

using application::Kind;
using application::MessageHeader;
using rendezvous::application_socket;
using rendezvous::command_socket;
using testing::Contains;

const Arguments odd_names{"\"; }; event { name = \"x",
                          "ends in \\",
                          "/* open",
                          "// rest",
                          "struct",
                          "uint32_t",
                          "Bool",
                          "1st",
                          "%s%n{}",
                          "caf\xc3\xa9",
                          "not\xff\xfeUTF-8",
                          "../../up",
                          "$(x) `y` '*'"};

std::string header(uint32_t size, Kind kind) {
  std::string bytes;
  application::Encoder(bytes).value(MessageHeader{size, static_cast<uint32_t>(kind)});
  return bytes;
}

class BadInput : public CommandTest {
 protected:
  [[nodiscard]] RawPeer connect(const char* socket_name, std::string_view first_bytes) const {
    RawPeer peer(path(rendezvous::folder_in_home), socket_name);
    peer.send(first_bytes);
    return peer;
  }

  [[nodiscard]] RawPeer declare(std::string_view name, const std::vector<Schema>& events) const {
    RawPeer peer = connect(application_socket, registration(name, events));
    EXPECT_NE(peer.receive(), "");
    return peer;
  }

  // A new program and a command are served, and the whole trace can be read.
  Trace expect_business_as_usual() {
    emit("info 3");
    Trace trace = stop_and_read();
    EXPECT_THAT(trace.numbers(), ElementsAre(0, 1, 2));
    return trace;
  }

  std::string metadata_as_read() {
    return run_ok(command({"babeltrace2", "trace", "-c", "sink.text.details", "-p", "color=never"}))
        .out;
  }
};

TEST_F(BadInput, EventFieldAndLabelNamesStayText) {
  start_session();
  std::vector<Schema> events;
  for (const std::string& name : odd_names) {
    events.push_back({name,
                      {{name, TRACER_TYPE_U8, TRACER_SHAPE_SEQUENCE},
                       {"kind", TRACER_TYPE_U8, TRACER_SHAPE_SCALAR, 0, {{name, 1}}}}});
  }
  const RawPeer peer = declare("odd", events);
  expect_business_as_usual();
  const std::string read = metadata_as_read();
  for (const std::string& name : odd_names) {
    EXPECT_THAT(read, HasSubstr("Event class `" + name + "` (ID"));
    EXPECT_THAT(read, HasSubstr(" " + name + ": [1]\n"));
  }
  EXPECT_THAT(read, AllOf(HasSubstr(" struct: Dynamic"), HasSubstr(" _2f_2a_20open: Dynamic")));
}

TEST_F(BadInput, NoTwoFieldNamesMakeTheTraceUnreadable) {
  const Arguments names{"a",          "_a",        "__a",  "a_",    "_a_", "a_length", "_a_length",
                        "__a_length", "a_length_", "Bool", "_Bool", "-",   "_2d",      "2d"};
  std::vector<Schema> events;
  for (const std::string& first : names) {
    for (const std::string& second : names) {
      if (first == second) continue;
      events.push_back({fmt::format("pair:{},{}", first, second),
                        {{first, TRACER_TYPE_U8, TRACER_SHAPE_SEQUENCE},
                         {second, TRACER_TYPE_U8, TRACER_SHAPE_SEQUENCE}}});
    }
  }
  events.push_back(
      {"usual:pair", {{"data", TRACER_TYPE_U8, TRACER_SHAPE_SEQUENCE}, {"data_length"}}});
  start_session();
  const RawPeer peer = declare("pairs", events);
  expect_business_as_usual();
  EXPECT_THAT(metadata_as_read(), AllOf(HasSubstr("`pair:_a,a`"), HasSubstr(" data: Dynamic"),
                                        HasSubstr(" data_length: Unsigned integer (64-bit")));
}

TEST_F(BadInput, NamesWithControlCharactersAreRefusedAndReported) {
  start_session();
  const RawPeer peer =
      declare("control",
              {{"bad:line\nbreak", {}},
               {"bad:field", {{std::string("a\0b", 3)}}},
               {"bad:label", {{"a", TRACER_TYPE_U8, TRACER_SHAPE_SCALAR, 0, {{"\x1b[2J", 1}}}}}});
  expect_business_as_usual();
  EXPECT_THAT(metadata_as_read(), Not(HasSubstr("bad:")));
  const Result status = ok("status");
  EXPECT_THAT(status.out + status.err,
              AllOf(HasSubstr("an event's name must be"), HasSubstr("a field's name must be"),
                    HasSubstr("a label must be")));
}

TEST_F(BadInput, AProcessNameStaysText) {
  start_session();
  const std::string name = "../\"\n\x1b[2J\xff";
  const RawPeer peer = declare(name, {{"some:event", {}}});
  EXPECT_THAT(ok("list -u").out, HasSubstr("../\"\\x0a\\x1b[2J\xff (pid"));
  EXPECT_THAT(ok("list -u --json").out, HasSubstr("../\\\"\\n\\u001b[2J\xef\xbf\xbd"));
  const Trace trace = expect_business_as_usual();
  EXPECT_EQ(trace.named("tracer_state:process").at(0).fields.text("procname"), name);
}

TEST_F(BadInput, SessionChannelAndSnapshotNamesNeverLeaveTheOutput) {
  const std::string odd = "a\"; }; \\ $(x)*";
  tracer_ok({"create", odd, "--snapshot", "-o", "trace"});
  tracer_ok({"enable", "-u", "-a", "-c", odd});
  ok("start");
  for (const std::string name : {"..", "../up", "a/b", "/root", ".hidden", "line\nbreak"}) {
    for (const Arguments& line : {Arguments{"create", name},
                                  {"enable-channel", "-u", name},
                                  {"enable", "-u", "-a", "-c", name},
                                  {"snapshot", "record", "--name", name}}) {
      const Result result = tracer(line);
      EXPECT_EQ(result.status, 2) << join(line, " ");
      EXPECT_THAT(result.err, HasSubstr("cannot name a"));
    }
  }
  emit("info 1");
  tracer_ok({"snapshot", "record", "--name", odd});
  EXPECT_THAT(read_trace(path("trace")).numbers(), ElementsAre(0));
  EXPECT_THAT(metadata_as_read(), HasSubstr("trace_name: " + odd + "\n"));
  for (const auto& entry : std::filesystem::directory_iterator(home())) {
    EXPECT_THAT((Arguments{".tracer", "trace"}), Contains(entry.path().filename().native()));
  }
}

TEST_F(BadInput, ABadMessageCostsAnApplicationItsConnection) {
  start_session();
  const std::string greeting = registration("rude");
  for (const std::string& bytes : {
           header(application::max_message_size + 1, Kind::hello),
           header(8, Kind::sync) + "no hello",
           header(3, Kind::hello) + "cut",
           greeting + header(UINT32_MAX, Kind::declare),
           greeting + header(4, Kind::declare) + "\x07\x07\x07\x07",  // not the next number
           greeting + header(1, Kind::sync) + "x",
           greeting + header(20, Kind::library) + std::string(20, '\xff'),
       }) {
    EXPECT_NO_THROW((void)connect(application_socket, bytes).receive_until_closed())
        << printable(bytes);
  }
  expect_business_as_usual();
}

TEST_F(BadInput, ABadMessageCostsAClientItsConnection) {
  start_session();
  EXPECT_THAT(connect(command_socket, plain_request("status")).receive(), HasSubstr("channel0"));
  EXPECT_THAT(connect(command_socket, plain_request("novel")).receive(), HasSubstr("not know"));
  for (const std::string& bytes : {
           std::string("\xff\xff\xff\xff"),
           command_message(std::string(4 * mebibyte + 1, '\0')),
           command_message(""),
           command_message("GET / HTTP/1.1"),
           command_message("\xa0"),
           command_message("\xa1\x61x" + std::string(mebibyte, '\x81') + '\x01'),
           command_message("\xa1\x61x\x9b\x7f\xff\xff\xff\xff\xff\xff\xff"),
           command_message("\xa2\x67request\x64stop\x64"
                           "body\xa1\x67session\x07"),
       }) {
    EXPECT_EQ(connect(command_socket, bytes).receive_until_closed(), "")
        << printable(bytes.substr(0, 50));
  }
  expect_business_as_usual();
}

TEST_F(BadInput, AStalledMessageCostsItsConnectionAndDelaysNobody) {
  start_session();
  const RawPeer idle = declare("idle", {});
  const std::string request = plain_request("status");
  std::vector<RawPeer> stalled;
  // Others are served before any of these is dropped. A slow machine may need several tries.
  ASSERT_TRUE(eventually([&] {
    stalled.clear();
    for (const std::string& bytes : {std::string(), std::string("\x01"), header(99, Kind::hello),
                                     registration("slow") + header(99, Kind::declare) + "part"}) {
      stalled.push_back(connect(application_socket, bytes));
    }
    for (const size_t size : {size_t{1}, request.size() - 1}) {
      stalled.push_back(connect(command_socket, request.substr(0, size)));
    }
    ok("status");
    return start_emitter().ask("enabled info") == "yes" &&
           std::ranges::none_of(stalled, &RawPeer::is_closed);
  }));
  for (const RawPeer& peer : stalled) EXPECT_NO_THROW((void)peer.receive_until_closed());
  EXPECT_FALSE(idle.is_closed());
  expect_business_as_usual();
}

TEST_F(BadInput, AnApplicationCannotHandTheDaemonADescriptor) {
  start_session();
  const RawPeer peer = declare("giver", {});
  constexpr int pass_rights = 83;  // SO_PASSRIGHTS
  int value = 0;
  socklen_t size = sizeof value;
  if (getsockopt(peer.fd(), SOL_SOCKET, pass_rights, &value, &size) != 0) {
    GTEST_SKIP() << "only Linux 6.16 and later can refuse descriptors";
  }
  const int descriptor = STDERR_FILENO;
  EXPECT_EQ(send_some(peer.fd(), "x", 1, {&descriptor, 1}), -1);
  EXPECT_EQ(errno, EPERM);
}

TEST_F(BadInput, AUsersEventTypesAreLimitedWithTheirLabels) {
  start_session("emitter:*");
  Process earlier = start_emitter();  // its types are known from here on
  Field field{"kind"};
  field.labels.resize(65537, {"x", 0});  // 0.8 MiB in a message, and 5 MiB in memory
  std::vector<Schema> events;
  while (events.size() < 13) events.push_back({fmt::format("big:{}", events.size()), {field}});
  const RawPeer peer = declare("greedy", events);
  expect_business_as_usual();
  const Result status = ok("status");
  EXPECT_THAT(status.out + status.err, HasSubstr("has declared over 64 MiB"));
}

}  // namespace
}  // namespace tracer::test
