#include "server.hpp"

#include <fcntl.h>

#include <QCoreApplication>

#include "app/stop_signal.hpp"
#include "net/error.hpp"

namespace stage00 {
namespace {

constexpr int stops_per_turn = 500;

}  // namespace

Server::Server(const Listener& listener, ConnectionLimit& limit, Service& service)
    : listener_(listener),
      limit_(limit),
      service_(service),
      stop_signal_(stop_signal_fd(), QSocketNotifier::Read) {
  // Qt closes the descriptor that it is given, so it gets a copy.
  if (!acceptor_.setSocketDescriptor(check(::fcntl(listener_.fd(), F_DUPFD_CLOEXEC, 0), "dup"))) {
    throw std::runtime_error(acceptor_.errorString().toStdString());
  }
  connect(&stop_signal_, &QSocketNotifier::activated, this, &Server::stop);
  // Queued, so that Qt stops after our batch and never tries an empty queue. It remembers only a
  // socket's first error: after one EAGAIN it would take EMFILE for another, and spin.
  connect(&acceptor_, &QTcpServer::newConnection, this, &Server::accept, Qt::QueuedConnection);
  // When accept() fails, as it does with no descriptor left, Qt pauses and leaves the rest to us.
  connect(&acceptor_, &QTcpServer::acceptError, this, &Server::pause_accepting);
  alarms_.add(listener_.fd(), [this] { resume_accepting(); });
}

void Server::run() {
  resume_accepting();
  QCoreApplication::exec();
}

void Server::accept() {
  if (stopping_) return;  // closing the acceptor has dropped the connection
  QTcpSocket* socket = acceptor_.nextPendingConnection();
  Accepted accepted{.slot = batch_.take_slot()};
  // A proxy must pass on how its client ended. Other protocols are spared the second descriptor.
  if (limit_.outgoing_per_client() > 0) {
    accepted.socket.reset(
        ::fcntl(static_cast<int>(socket->socketDescriptor()), F_DUPFD_CLOEXEC, 0));
  }
  add(socket, std::move(accepted), service_);
  resume_accepting();
}

void Server::add(QTcpSocket* socket, Accepted accepted, Service& service) {
  auto* connection = new Connection(socket, std::move(accepted), service, alarms_,
                                    [this](Connection& caller) { connect_for(caller); });
  const std::uint64_t number = arrivals_++;
  connections_[number] = connection;
  connect(connection, &QObject::destroyed, this, [this, number] { remove(number); });
}

// A socket that is still connecting is served like one that was accepted.
void Server::connect_for(Connection& caller) {
  while (const std::unique_ptr outgoing = caller.take_outgoing()) {
    Accepted started = outgoing->start(limit_, Outgoing::Socket::nonblocking);
    if (!started.socket) continue;
    // Qt gets a copy, because it closes a descriptor that fails before we can ask what went wrong.
    std::unique_ptr socket = socket_for_a_copy_of(started.socket.get());
    if (socket) add(socket.release(), std::move(started), *outgoing);
  }
}

void Server::pause_accepting() {
  alarms_.no_later_than(listener_.fd(), Clock::now() + accept_pause);
}

void Server::resume_accepting() {
  if (stopping_) return;
  // Qt accepts before it tells us, so each connection's slot is taken in advance.
  if (batch_.reserved() == 0) batch_.reserve(limit_);
  if (batch_.reserved() == 0) pause_accepting();
  acceptor_.setMaxPendingConnections(static_cast<int>(batch_.reserved()));
  acceptor_.resumeAccepting();
}

void Server::remove(std::uint64_t number) {
  connections_.erase(number);
  resume_accepting();
  if (stopping_ && connections_.empty()) QCoreApplication::quit();
}

void Server::stop() {
  stopping_ = true;
  stop_signal_.setEnabled(false);
  acceptor_.close();
  listener_.shut_down();
  stop_connections_from(0);
  if (connections_.empty()) QCoreApplication::quit();
}

// Each goodbye and each close makes Qt search its lists of sockets, so thousands take seconds. The
// loop makes a pass in between, for the replies that are under way. The oldest sockets go first,
// because most of those searches start with them.
void Server::stop_connections_from(std::uint64_t number) {
  auto next = connections_.lower_bound(number);
  for (int left = stops_per_turn; left > 0 && next != connections_.end(); --left, ++next) {
    next->second->stop();
  }
  if (next == connections_.end()) return;
  QTimer::singleShot(0, this, [this, rest = next->first] { stop_connections_from(rest); });
}

}  // namespace stage00
