// Who may do what: docs/security.md.

#include <sys/resource.h>

#include "lib/base/file.h"
#include "lib/base/unix_socket.h"
#include "tests/end_to_end/users_fixture.h"
#include "tests/support/raw_peer.h"

namespace tracer::test {
namespace {

namespace fs = std::filesystem;
using rendezvous::application_socket;
using rendezvous::command_socket;
using rendezvous::system_folder;
using testing::Contains;
using testing::StartsWith;
using testing::ThrowsMessage;

using Users = UsersTest;

std::string answer_to_listing(const std::string& run_folder, uid_t user) {
  const RawPeer peer(run_folder, command_socket, user);
  peer.send(plain_request("list-sessions"));
  return peer.receive();
}

// So that only the daemon's own look at its peer is left in the way.
void open_to_everyone(const std::string& run_folder) {
  for (const char* name : {".", command_socket, application_socket}) {
    fs::permissions(fs::path(run_folder) / name, fs::perms::all);
  }
}

std::vector<std::string> entries_of(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  return names;
}

TEST_F(Users, AUsersDaemonServesThatUserAlone) {
  start_daemon(alice);
  ok_as(alice, {"create private -o trace"});
  const std::string folder = home_of(alice) + "/.tracer";
  expect_failure(tracer_as(bob, "list", home_of(alice)), "Permission denied");
  expect_failure(tracer_as(root, "list", home_of(alice)), "belongs to user 61001");
  expect_failure(as(root, {tool("tracer-sessiond")}, home_of(alice)), "belongs to user 61001");

  open_to_everyone(folder);
  EXPECT_THAT(answer_to_listing(folder, alice), HasSubstr("private"));
  for (const uid_t stranger : {bob, root}) {
    EXPECT_THAT(answer_to_listing(folder, stranger), HasSubstr("only from user 61001"));
  }
  for (const uid_t user : {alice, bob, root}) {
    const RawPeer application(folder, application_socket, user);
    application.send(registration("visitor"));
    EXPECT_EQ(application.receive().empty(), user != alice) << user;
  }
}

// A real daemon would turn the program away by itself, so this one only listens.
TEST_F(Users, AProgramSaysNothingToAnotherUsersDaemon) {
  const std::string folder = home_of(bob) + "/.tracer";
  make_folder(folder, bob, bob, 0755);
  const Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  do_as(bob, [&] {
    umask(0);
    return at_socket_path(listener.get(), folder.c_str(), application_socket, bind) &&
           listen(listener.get(), SOMAXCONN) == 0;
  });
  for (const uid_t user : {alice, root, bob}) {
    while (Fd(accept(listener.get(), nullptr, nullptr))) continue;  // the last program's retries
    const Process emitter(as(user, {program("emitter")}, home_of(bob)));
    Fd accepted;
    ASSERT_TRUE(eventually([&] {
      accepted.reset(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
      return static_cast<bool>(accepted);
    }));
    EXPECT_EQ(peer_credentials(accepted.get()).uid, user);
    EXPECT_EQ(RawPeer(std::move(accepted)).receive().empty(), user != bob) << user;
  }
}

TEST_F(Users, TheSystemDaemonTakesCommandsFromRootAndTheGroup) {
  start_daemon(root);
  ok_as(member, {"create shared -o trace"});
  EXPECT_THAT(run_ok(tracer_as(root, "list")).out, HasSubstr("shared"));
  EXPECT_FALSE(fs::exists(home_of(member) + "/.tracer"));

  expect_failure(tracer_as(alice, "daemon status"), "no daemon");
  EXPECT_THAT([] { answer_to_listing(system_folder, alice); },
              ThrowsMessage<Error>(HasSubstr("Permission denied")));
  open_to_everyone(system_folder);
  EXPECT_THAT(answer_to_listing(system_folder, alice),
              HasSubstr("only from root and the group 'tracing'"));
}

TEST_F(Users, AMemberTouchesOnlyTheirOwnSessions) {
  start_daemon(root);
  ok_as(member, {"create mine -o trace"});
  EXPECT_EQ(run_ok(tracer_as(colleague, "list")).out, "");
  for (const char* line : {"start mine", "enable -u -a -s mine", "set -s mine limit 1",
                           "rotate mine", "clear mine", "destroy mine"}) {
    expect_failure(tracer_as(colleague, line), "no session 'mine'");
  }
  expect_failure(tracer_as(member, "daemon stop"), "only root");
  ok_as(root, {"destroy mine"});
}

TEST_F(Users, TheSystemDaemonTracesEachUserInSeparateRings) {
  start_daemon(root);
  ok_as(member, {"create s -o trace", "enable -u emitter:*", "add-context -u -t vuid", "start"});
  for (const uid_t user : {alice, bob, root}) {
    Process emitter(as(user, {program("emitter")}));
    emitter.read_line();
    emitter.ask("info 1");
    const std::string maps = read_file(fmt::format("/proc/{}/maps", emitter.pid())).value_or("");
    for (const uid_t owner : {alice, bob, root, member}) {
      EXPECT_EQ(maps.find(fmt::format("ring-channel0_u{} ", owner)) != std::string::npos,
                owner == user)
          << maps;
    }
  }
  ok_as(member, {"stop"});
  std::vector<int64_t> users;
  for (const Event& event : read_trace(home_of(member) + "/trace").events) {
    users.push_back(event.contexts.number("vuid"));
    EXPECT_THAT(entries_of(home_of(member) + "/trace/ust"),
                Contains(StartsWith(fmt::format("channel0_u{}_", users.back()))));
  }
  EXPECT_THAT(users, ElementsAre(alice, bob, root));
}

TEST_F(Users, OneUserCannotTakeAllOfTheSystemDaemonsConnections) {
  start_daemon(root);
  ok_as(root, {"create s --no-output", "enable -u -a", "start"});
  constexpr rlimit few_descriptors{128, 128};
  const pid_t daemon = peer_credentials(RawPeer(system_folder, command_socket).fd()).pid;
  ASSERT_EQ(prlimit(daemon, RLIMIT_NOFILE, &few_descriptors, nullptr), 0);

  std::vector<RawPeer> held;
  const auto registers = [&] {
    const RawPeer& peer = held.emplace_back(system_folder, application_socket, alice);
    peer.send(registration("greedy"));
    return !peer.receive().empty();
  };
  while (registers()) ASSERT_LE(held.size(), few_descriptors.rlim_cur / 4);
  Process emitter(as(bob, {program("emitter")}));
  emitter.read_line();
  EXPECT_EQ(emitter.ask("enabled info"), "yes");
  ok_as(member, {"list -u"});

  held.clear();
  EXPECT_TRUE(eventually(registers));
}

TEST_F(Users, OutputIsMadeWithTheRequestersRights) {
  start_daemon(root);
  make_folder("/run/closed", root, root, 0775);
  make_folder("/run/team", root, tracing, 0770);
  for (const char* line : {"create s -o /run/closed", "create s -o /run/closed/trace"}) {
    expect_failure(tracer_as(member, line), "Permission denied");
  }
  ok_as(member, {"create s -o /run/team/trace", "enable -u -a", "start",
                 "create flight --snapshot -o /run/team/flight", "enable -u -a", "start"});
  run_ok(as(alice, {program("emitter"), "info", "1"}));
  expect_failure(tracer_as(member, "snapshot record /run/closed"), "Permission denied");
  ok_as(member, {"snapshot record", "rotate s", "destroy s"});

  EXPECT_THAT(entries_of("/run/closed"), IsEmpty());
  EXPECT_EQ(read_trace("/run/team").events.size(), 2);
  for (const auto& entry : fs::recursive_directory_iterator("/run/team")) {
    struct stat status {};
    ASSERT_EQ(lstat(entry.path().c_str(), &status), 0);
    EXPECT_EQ(status.st_uid, member) << entry;
    EXPECT_EQ(status.st_gid, member) << entry;
    EXPECT_EQ(status.st_mode & S_IRWXO, 0) << entry;
  }
}

TEST_F(Users, NoPlantedLinkLeadsToTheOutput) {
  start_daemon(root);
  make_folder("/run/victim", member, member, 0700);
  const std::string planted = home_of(alice) + "/planted";
  plant_link("/run/victim", planted, alice);
  for (const uid_t user : {root, member}) {
    for (const std::string& output : {planted, planted + "/new/trace"}) {
      expect_failure(tracer_as(user, "create -o " + output), "link that belongs to user 61001");
    }
  }
  ok_as(member, {"create flight --snapshot --no-output", "enable -u -a", "start"});
  expect_failure(tracer_as(member, "snapshot record " + planted), "link that belongs to");
  EXPECT_THAT(entries_of("/run/victim"), IsEmpty());

  plant_link("/run/victim", home_of(member) + "/own", member);
  ok_as(member, {"snapshot record own"});
  EXPECT_THAT(entries_of("/run/victim"), ElementsAre(StartsWith("snapshot-1-")));
}

TEST_F(Users, NoLinkInsideTheOutputIsFollowed) {
  start_daemon(root);
  make_folder("/run/victim", root, root, 0700);
  const std::string output = home_of(alice);
  ok_as(root, {"create s -o " + output, "enable -u -a"});
  plant_link("/run/victim", output + "/ust", alice);
  expect_failure(tracer_as(root, "start"), "/ust");
  fs::remove(output + "/ust");

  ok_as(root, {"start"});
  plant_link("/run/victim", output + "/archives", alice);
  fs::rename(output + "/ust/index", output + "/old-index");
  plant_link("/run/victim", output + "/ust/index", alice);
  for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
    for (const char* ring : {"", "atomic_"}) {
      plant_link("/run/victim/file", fmt::format("{}/ust/channel0_u0_{}{}", output, ring, cpu),
                 alice);
    }
  }
  run_ok(as(root, {program("emitter"), "info", "1"}));
  run_ok(as(bob, {program("emitter"), "info", "1"}));
  expect_failure(tracer_as(root, "rotate"), "is a link");
  EXPECT_THAT(run(tracer_as(root, "stop")).err, HasSubstr("cannot create"));
  EXPECT_THAT(entries_of("/run/victim"), IsEmpty());

  std::ofstream("/run/victim/kept") << "kept";
  ok_as(root, {"clear"});
  EXPECT_THAT(entries_of("/run/victim"), ElementsAre("kept"));
}

TEST_F(Users, NoPlantedLinkLeadsToTheDaemonsFolderOrFiles) {
  make_folder("/run/victim", root, root, 0700);
  const std::string place = home_of(alice);
  plant_link("/run/victim", place + "/planted", alice);
  plant_link(place + "/planted", place + "/indirect", root);
  plant_link("/run/victim", place + "/.tracer", alice);
  for (const char* name : {"/planted", "/planted/deeper", "/indirect"}) {
    expect_failure(tracer_as(root, "daemon start", place + name),
                   "link that belongs to user 61001");
  }
  expect_failure(tracer_as(root, "daemon start", place), "cannot open");
  EXPECT_THAT(entries_of("/run/victim"), IsEmpty());

  make_folder(system_folder, root, root, 0777);
  std::ofstream("/run/victim/file") << "kept";
  for (const char* name : {"/run/tracer/lock", "/run/tracer/log"}) {
    plant_link("/run/victim/file", name, alice);
    expect_failure(tracer_as(root, "daemon start"), "is a link");
    fs::remove(name);
    fs::create_hard_link("/run/victim/file", name);
    expect_failure(tracer_as(root, "daemon start"), "is a link");
    fs::remove(name);
  }
  EXPECT_EQ(read_file("/run/victim/file"), "kept");
}

TEST_F(Users, OnesOwnLinksAndRootsAreFollowed) {
  make_folder(home_of(alice) + "/real", alice, alice, 0700);
  plant_link("../real", home_of(alice) + "/real/own", alice);
  plant_link(home_of(alice), "/run/roots", root);
  start_daemon(alice, "/proc/self/root/run/roots/real/own/new");
  EXPECT_TRUE(fs::exists(home_of(alice) + "/real/new/.tracer/lock"));
  plant_link("loop", "/run/loop", root);
  expect_failure(as(alice, {tool("tracer-sessiond")}, "/run/loop"), "Too many levels");
}

TEST_F(Users, ASetUidProgramIgnoresTheEnvironment) {
  // The loader ignores the environment too, so this one needs the library's absolute path.
  const std::string libraries = fs::path(tool("tracer")).parent_path().parent_path() / "lib";
  const std::string source = TRACER_SOURCE_FOLDER;
  Arguments compiler{TRACER_C_COMPILER, "-o", "/run/emitter", "-I" + source + "/include"};
  compiler.insert(compiler.end(), {source + "/tests/programs/emitter.c", "-L" + libraries,
                                   "-Wl,-rpath," + libraries, "-ltracer"});
  if (is_sanitized_build) compiler.emplace_back("-fsanitize=" TRACER_SANITIZE);
  run_ok({.arguments = compiler});
  ASSERT_EQ(chown("/run/emitter", bob, alice), 0);

  // The program would trust either daemon.
  start_daemon(root);
  start_daemon(root, home_of(root));
  ok_as(root, {"create s --no-output", "enable -u emitter:info", "start"});
  ok_as(root, {"create s --no-output", "enable -u emitter:error", "start"}, home_of(root));

  ASSERT_EQ(chmod("/run/emitter", 0750), 0);
  Command start = as(alice, {"/run/emitter"}, home_of(root));
  Process plain(start);
  plain.read_line();
  EXPECT_EQ(plain.ask("enabled error"), "yes");
  EXPECT_EQ(plain.ask("enabled info"), "no");

  ASSERT_EQ(chmod("/run/emitter", 04750), 0);
  start.environment["TRACER_DISABLE"] = "1";
  Process set_uid(start);
  set_uid.read_line();
  const std::string status = read_file(fmt::format("/proc/{}/status", set_uid.pid())).value_or("");
  if (status.find("Uid:\t61001\t61002") == std::string::npos) {
    GTEST_SKIP() << "the set-uid bit has no effect here";
  }
  EXPECT_TRUE(eventually([&] { return set_uid.ask("enabled info") == "yes"; }));
  EXPECT_EQ(set_uid.ask("enabled error"), "no");
}

}  // namespace
}  // namespace tracer::test
