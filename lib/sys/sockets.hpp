// Sockets between our own processes on one node.
#pragma once

#include "sys/dir.hpp"
#include "sys/lock.hpp"

namespace stagehand {

// Either end can read and write.
Result<Pipe> make_socket_pair();

Result<> send_descriptor(int socket, const Fd& descriptor);
// By default, one that has been sent already.
Result<Fd> receive_descriptor(int socket, Waiting waiting = Waiting::give_up);

// The path may be longer than a socket's address.
Result<Fd> listen_at(const std::string& path);
Result<Fd> connect_to(const std::string& path);

}  // namespace stagehand
