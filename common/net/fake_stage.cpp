#include "net/fake_stage.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "net/file_piece.hpp"

namespace ladder {
namespace {

std::string joined(const Output& output, std::size_t most) {
  std::string bytes;
  for (const iovec& piece : output.pieces()) {
    bytes.append(static_cast<char*>(piece.iov_base), std::min(piece.iov_len, most - bytes.size()));
  }
  return bytes;
}

}  // namespace

std::vector<Exchange> FakeStage::run(Service& service, std::string_view input) {
  const Address address = ladder::resolve(fake_.peer_host, fake_.peer_port).front();
  Connection& client = connections_.emplace_back(
      *this, address, [&service](Waker waker) { return service.open_session(std::move(waker)); });
  client.name = fake_.peer_name;
  client.deliver(input, fake_.peer_ends_input);

  // Jobs and other servers come last, so the Sessions have to wait for them as they really would.
  bool goes_on = true;
  while (goes_on) goes_on = serve_connections() || run_one_job() || let_one_server_send();

  std::vector<Exchange> exchanges(connections_.size());
  std::ranges::transform(connections_, exchanges.begin(), &Connection::exchange);
  return exchanges;
}

bool FakeStage::serve_connections() {
  bool did_something = false;
  // NOLINTNEXTLINE(modernize-loop-convert): a connect adds to the list, which would end a range.
  for (std::size_t i = 0; i < connections_.size(); ++i) {
    if (connections_[i].serve()) did_something = true;
  }
  return did_something;
}

bool FakeStage::run_one_job() {
  if (jobs_.empty()) return false;
  jobs_.front()->run();
  jobs_.front()->wake();
  jobs_.pop_front();
  return true;
}

bool FakeStage::let_one_server_send() {
  for (Connection& connection : connections_) {
    const FakeServer* const server = std::exchange(connection.server, nullptr);
    if (server == nullptr) continue;
    connection.deliver(server->input, server->ends_input);
    return true;
  }
  return false;
}

void FakeStage::count_start() {
  if (++starts_ > max_fed_starts) throw std::logic_error("it starts over 4,096 connects and jobs");
}

void FakeStage::Connection::deliver(std::string_view input, bool ends_input) {
  const Delivery& delivery = stage_.delivery_;
  std::size_t size = delivery.byte_by_byte ? 1 : delivery.cut_after;
  while (!input.empty()) {
    pieces_.push_back(size == 0 ? input : input.substr(0, size));
    input.remove_prefix(pieces_.back().size());
    if (!delivery.byte_by_byte) size = 0;
  }
  if (ends_input) pieces_.emplace_back();
}

bool FakeStage::Connection::serve() {
  if (open_) open();
  if (!session_ || (!must_ask_ && !can_receive())) return false;

  if (std::exchange(must_ask_, false)) step_ = session_->next(stage_.now_);
  exchange.output_ended = session_->output_ended();
  if (step_.close) {
    exchange.ended = true;
    exchange.reset = session_->ends_with_reset();
    session_.reset();
  } else if (step_.send) {
    send();
  } else if (can_receive()) {
    receive();
  }
  return true;
}

void FakeStage::Connection::open() {
  session_ = std::exchange(open_, nullptr)([this] { must_ask_ = true; });
  session_->set_surroundings(*this);
  if (error) session_->connect_failed(error);
}

void FakeStage::Connection::receive() {
  must_ask_ = true;
  std::array<char, receive_buffer_bytes> lent;
  const std::span buffer = session_->input_buffer(lent);
  if (buffer.empty()) throw std::logic_error("input_buffer() has no room");

  const std::size_t size = pieces_.front().copy(buffer.data(), buffer.size());
  pieces_.front().remove_prefix(size);
  if (pieces_.front().empty()) pieces_.pop_front();
  session_->received({buffer.data(), size});
  // Overwrites the lent buffer, as the next connection's input would.
  std::fill_n(lent.data(), std::min(size, lent.size()), '?');
}

// As a proactor does, it lets input arrive while the send is under way.
void FakeStage::Connection::send() {
  must_ask_ = true;
  const std::size_t most = stage_.delivery_.byte_by_byte ? 1 : max_answer_bytes;
  Output output = session_->output();
  FilePiece piece;
  if (!piece.read_into(output)) throw std::logic_error("the file of output() cannot be read");
  const std::string due = joined(output, most);
  if (due.empty()) throw std::logic_error("it asks to send, and output() is empty");

  if (can_receive()) {
    receive();
    session_->next(stage_.now_);
  }
  if (joined(output, most) != due) {
    throw std::logic_error("bytes of output() changed before sent() had reported them");
  }
  session_->sent(due.size());
  exchange.output += due;
  if (exchange.output.size() > max_answer_bytes) throw std::logic_error("it sends over 16 MiB");
}

void FakeStage::Connection::connect(const Address& address, Duration /*timeout*/,
                                    OpenSession open) {
  stage_.count_start();
  Connection& outgoing = stage_.connections_.emplace_back(stage_, address, std::move(open));
  const auto found = stage_.fake_.servers.find(address.to_string());
  if (found == stage_.fake_.servers.end()) {
    outgoing.error = std::make_error_code(std::errc::connection_refused);
    return;
  }
  outgoing.server = &found->second;
  outgoing.error = found->second.error;
}

Job<std::vector<Address>> FakeStage::Connection::resolve(Waker waker, std::string host,
                                                         std::uint16_t port) {
  return run_on_pool(std::move(waker), [&hosts = stage_.fake_.hosts, host, port] {
    if (!hosts.contains(host)) throw std::runtime_error("cannot find the host '" + host + "'");
    return ladder::resolve(hosts.at(host), port);
  });
}

bool FakeStage::Connection::submit(std::shared_ptr<PoolWork> work) {
  if (stage_.fake_.pool_is_full || stage_.jobs_.size() == max_pool_jobs) return false;
  stage_.count_start();
  stage_.jobs_.push_back(std::move(work));
  return true;
}

}  // namespace ladder
