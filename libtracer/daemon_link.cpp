#include "libtracer/daemon_link.h"

#include <climits>

#include "lib/base/unix_socket.h"
#include "lib/protocol/rendezvous.h"
#include "libtracer/rcu.h"
#include "libtracer/self_description.h"

namespace tracer::library {

using application::Kind;
using application::Message;

void DaemonLink::aim(uint32_t number, EventTable& events, std::string_view parent,
                     std::string_view child) {
  number_ = number;
  events_ = &events;
  application::Encoder path(folder_);
  // The program may change its directory later.
  std::array<char, PATH_MAX> directory;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (!parent.starts_with('/') && getcwd(directory.data(), directory.size()) != nullptr) {
    path.bytes(directory.data()).value('/');
  }
  path.bytes(parent).value('/').bytes(child).value('\0');
  if (folder_.failed()) folder_.release();
}

bool DaemonLink::daemon_may_exist() const {
  std::array<char, PATH_MAX> path;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  (void)snprintf(path.data(), path.size(), "%s/%s", folder(), rendezvous::application_socket);
  return access(path.data(), F_OK) == 0;
}

void DaemonLink::connect() {
  Fd socket = connect_socket(folder(), rendezvous::application_socket);
  if (!socket || !peer_is_trusted(socket.get())) {
    disconnect();
    return;
  }
  socket_ = socket.release();
  describe_process(output_, !channels_.empty());
  declare_new_types();
}

void DaemonLink::disconnect() {
  if (is_connected()) close(socket_);
  for (const int file : ring_files_) close(file);
  reset_connection();
  detach_if([](const Channel&) { return true; });
}

void DaemonLink::forget_connection_after_fork() {
  reset_connection();
  for (Channel* channel : channels_) channel->confirmed = false;
  detach_if([](const Channel& channel) { return !channel.inherited; });
  if (!channels_.empty()) Clock::configure(0);
}

void DaemonLink::reset_connection() {
  socket_ = -1;
  input_.release();
  output_.release();
  ring_files_.release();
  declared_types_ = 0;
  synced_types_ = UINT64_MAX;
  loads_seen_ = 0;
}

void DaemonLink::declare_new_types() {
  for (; declared_types_ < events_->types().size(); ++declared_types_) {
    Message(output_, Kind::declare)
        .value(static_cast<uint32_t>(declared_types_))
        .bytes(view(events_->types()[declared_types_]->schema));
  }
  describe_libraries(output_, loads_seen_);
  Message(output_, Kind::sync).value(uint64_t{declared_types_});
}

void DaemonLink::exchange() {
  if (!is_connected()) return;
  if (declared_types_ < events_->types().size()) declare_new_types();
  if (!receive() || !send()) disconnect();
}

pollfd DaemonLink::poll_request() const {
  return {socket_, static_cast<short>(output_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
}

bool DaemonLink::receive() {
  std::array<char, 4096> block;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (;;) {
    const ssize_t size = receive_some(socket_, block.data(), block.size(), [this](Fd file) {
      if (ring_files_.push_back(file.get())) file.release();
    });
    if (size <= 0) return size < 0 && errno == EAGAIN;
    if (!input_.append(block.data(), size)) return false;
    std::string_view rest = view(input_);
    if (!application::take_messages(
            rest, [this](Kind kind, application::Decoder& body) { return handle(kind, body); })) {
      return false;
    }
    input_.erase_front(input_.size() - rest.size());
  }
}

bool DaemonLink::send() {
  if (output_.failed()) return false;
  if (output_.empty()) return true;
  const ssize_t size = send_some(socket_, output_.data(), output_.size());
  if (size < 0) return errno == EAGAIN;
  output_.erase_front(size);
  if (output_.empty()) output_.release();
  return true;
}

bool DaemonLink::handle(Kind kind, application::Decoder& body) {
  if (kind == Kind::attach) {
    attach(body.value<application::Attach>());
  } else if (kind == Kind::detach) {
    const auto ring = body.value<uint64_t>();
    detach_if([ring](const Channel& channel) { return channel.handle == ring; });
  } else if (kind == Kind::bind) {
    bind(body);
  } else if (kind == Kind::synced) {
    synced_types_ = body.value<uint64_t>();
    detach_if([](const Channel& channel) { return !channel.confirmed; });
  } else if (kind == Kind::barrier) {
    describe_libraries(output_, loads_seen_);
    Message(output_, Kind::barrier_reached).value(body.value<uint64_t>());
  }
  return !body.overran();
}

void DaemonLink::attach(const application::Attach& message) {
  Fd file;
  if (!ring_files_.empty()) {
    file.reset(ring_files_[0]);
    ring_files_.erase_front(1);
  }
  Channel** known = std::ranges::find(channels_, message.handle, &Channel::handle);
  Channel* channel = known != channels_.end() ? *known : Channel::attach(message, file.get());
  if (channel == nullptr) {
    Message(output_, Kind::attach_failed).value(int32_t{errno});
    return;
  }
  channel->confirmed = true;
  channel->inherited = message.inherited != 0;
  if (known == channels_.end() && !channels_.push_back(channel)) destroy<Channel>(channel);
  // Makes liburcu map its table of readers now, and not in some thread's first event.
  urcu_bp_register_thread();
}

void DaemonLink::bind(application::Decoder& body) {
  const auto number = body.value<uint32_t>();
  Vector<Target> targets;
  while (!body.rest().empty() && !body.overran()) {
    const auto binding = body.value<application::Binding>();
    body.text();
    Channel** channel = std::ranges::find(channels_, binding.ring, &Channel::handle);
    if (channel != channels_.end() && binding.id < TRACER_ID_LIMIT) {
      targets.push_back({*channel, static_cast<uint32_t>(binding.id), number_});
    }
  }
  if (number < declared_types_) {
    events_->types()[number]->retarget(number_, {targets.data(), targets.size()});
  }
  targets.release();
}

template <typename Predicate>
void DaemonLink::detach_if(Predicate predicate) {
  if (std::ranges::none_of(channels_, [&](Channel* channel) { return predicate(*channel); }))
    return;
  for (EventType* type : events_->types()) {
    Vector<Target> kept;
    for (const Target& target : type->targets->all) {
      if (target.link == number_ && !predicate(*target.channel)) kept.push_back(target);
    }
    type->retarget(number_, {kept.data(), kept.size()});
    kept.release();
  }
  channels_.erase_if([&](Channel* channel) {
    if (!predicate(*channel)) return false;
    channel->writer.abandon();
    retire(channel, destroy<Channel>);
    return true;
  });
}

}  // namespace tracer::library
