// Qt's event loop waits for every socket, and calls us through a signal when input arrives.
//
//   g++ -std=c++20 -O2 sketch.cpp -o sketch -fPIC $(pkg-config --cflags --libs Qt6Network)
//   ./sketch 8080
//
// Left out: parsing, files, timeouts, an orderly exit, a limit on clients.

#include <arpa/inet.h>
#include <err.h>
#include <sys/socket.h>

#include <QCoreApplication>
#include <QTcpServer>
#include <QTcpSocket>
#include <QTimer>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

constexpr std::string_view page =
    "HTTP/1.1 200 OK\r\n"
    "Content-Type: text/html\r\n"
    "Content-Length: 62\r\n"
    "Connection: close\r\n"
    "\r\n"
    "<!DOCTYPE html>\n<title>I/O Ladder</title>\n<h1>I/O Ladder</h1>\n";

constexpr std::string_view refusal =
    "HTTP/1.1 431 Too Large\r\n"
    "Connection: close\r\n"
    "\r\n";

constexpr int exit_bad_usage = 2;
constexpr std::size_t max_head_bytes = 8192;
constexpr std::chrono::milliseconds accept_pause{100};

// Returns the reply to a request, or nothing if more of the request must come first.
std::string_view reply_to(std::string_view request) {
  // The request's head ends with an empty line. A line ends with "\r\n", or with "\n" alone.
  if (request.find("\n\r\n") != request.npos) return page;
  if (request.find("\n\n") != request.npos) return page;

  if (request.size() > max_head_bytes) return refusal;
  return "";
}

// Returns a call's result. If the call failed, prints what errno means and exits.
int check(int result, const char* call) {
  if (result < 0) err(EXIT_FAILURE, "%s", call);
  return result;
}

// Returns the port that the command line names, or exits.
std::uint16_t port_from(int argc, char** argv) {
  const std::string_view text = argc == 2 ? argv[1] : "";
  const char* end = text.data() + text.size();

  std::uint16_t port = 0;
  const auto [stopped_at, error] = std::from_chars(text.data(), end, port);
  if (error != std::errc{} || stopped_at != end) {
    errx(exit_bad_usage, "give one port, from 0 (any) to 65535");
  }
  return port;
}

// Returns a socket that listens on 127.0.0.1, and prints its port.
int listen_on(std::uint16_t port) {
  const int listener = check(socket(AF_INET, SOCK_STREAM, 0), "socket");

  // Let a restarted server use its port again at once.
  const int on = 1;
  check(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");

  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;

  check(bind(listener, generic_address, size), "bind");
  check(listen(listener, SOMAXCONN), "listen");

  // Ask which port we have. If we gave 0, the kernel chose one.
  check(getsockname(listener, generic_address, &size), "getsockname");
  std::printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
  check(std::fflush(stdout), "fflush");
  return listener;
}

// Qt has received some input into its buffer. A request may come in pieces.
void on_received(QTcpSocket* client, std::string& request) {
  const QByteArray bytes = client->readAll();
  const bool answered = !reply_to(request).empty();
  if (answered) return;  // drop late input

  request.append(bytes.data(), bytes.size());
  const std::string_view reply = reply_to(request);
  if (reply.empty()) return;

  // write only adds to Qt's buffer. Flush it now, because Qt drops what it has not sent when the
  // client's input ends.
  if (client->write(reply.data(), reply.size()) < 0) {
    client->abort();
    return;
  }
  client->flush();
}

// Qt has given some of the reply to the kernel.
void on_sent(QTcpSocket* client) {
  if (client->bytesToWrite() > 0) return;

  // Say that we have finished. Qt closes the socket when the client has finished too. To close with
  // input unread would reset the connection, and the reply could be lost.
  shutdown(client->socketDescriptor(), SHUT_WR);
}

// Tells Qt what to call for this client, and returns at once.
void serve(QTcpSocket* client) {
  const auto request = std::make_shared<std::string>();

  QObject::connect(client, &QTcpSocket::readyRead, client, [=] { on_received(client, *request); });
  QObject::connect(client, &QTcpSocket::bytesWritten, client, [=] { on_sent(client); });
  QObject::connect(client, &QTcpSocket::disconnected, client, &QObject::deleteLater);
}

// Most likely no descriptor is free (EMFILE). Qt has stopped accepting, so resume after a pause.
void on_accept_error(QTcpServer& server) {
  warnx("accept: %s", qPrintable(server.errorString()));
  QTimer::singleShot(accept_pause, &server, &QTcpServer::resumeAccepting);
}

void run(int listener) {
  QTcpServer server;
  if (!server.setSocketDescriptor(listener)) {
    errx(EXIT_FAILURE, "%s", qPrintable(server.errorString()));
  }

  // Take one client in each round of the loop, so that Qt never calls accept when no client waits.
  // Qt remembers only a socket's first error. After one EAGAIN it would mistake EMFILE for another
  // EAGAIN, and spin.
  server.setMaxPendingConnections(1);
  const auto accept_one = [&] { serve(server.nextPendingConnection()); };
  QObject::connect(&server, &QTcpServer::newConnection, &server, accept_one, Qt::QueuedConnection);
  QObject::connect(&server, &QTcpServer::acceptError, &server, [&] { on_accept_error(server); });

  QCoreApplication::exec();  // the event loop
}

int main(int argc, char** argv) {
  const QCoreApplication application(argc, argv);

  const std::uint16_t port = port_from(argc, argv);
  const int listener = listen_on(port);
  run(listener);
}
