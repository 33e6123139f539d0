#include "sys/sockets.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "sys/path.hpp"

namespace stagehand {

namespace {

// One byte, with room for one descriptor.
struct Envelope {
  char byte = 0;
  iovec contents{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{nullptr, 0, &contents, 1, control.data(), control.size(), 0};
};

Result<Fd> socket_at(const std::string& path, int (*reach)(int, const sockaddr*, socklen_t)) {
  const Dir directory = TRY(Dir::open(std::string(parent_path(path))));
  sockaddr_un address{AF_UNIX, {}};
  text("/proc/self/fd/{}/{}", directory.fd(), base_name(path))
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Fd end(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!end || reach(end.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    return cannot("reach", path);
  return end;
}

}  // namespace

Result<Pipe> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return cannot("create", "a socket");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Result<> send_descriptor(int socket, const Fd& descriptor) {
  Envelope envelope;
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  const int number = descriptor.get();
  memcpy(CMSG_DATA(rights), &number, sizeof number);
  if (sendmsg(socket, &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) != 1)
    return cannot("send", "a descriptor");
  return {};
}

Result<Fd> receive_descriptor(int socket, Waiting waiting) {
  Envelope envelope;
  const int flags = MSG_CMSG_CLOEXEC | (waiting == Waiting::give_up ? MSG_DONTWAIT : 0);
  const bool has_come = TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header, flags)) == 1;
  const cmsghdr* rights = has_come ? CMSG_FIRSTHDR(&envelope.header) : nullptr;
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return fail("no descriptor was sent");
  int number = -1;
  memcpy(&number, CMSG_DATA(rights), sizeof number);
  return Fd(number);
}

Result<Fd> listen_at(const std::string& path) {
  Fd end = TRY(socket_at(path, bind));
  if (listen(end.get(), SOMAXCONN) != 0) return cannot("listen at", path);
  return end;
}

Result<Fd> connect_to(const std::string& path) { return socket_at(path, connect); }

}  // namespace stagehand
