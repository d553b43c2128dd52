// A solution of the own-server lab: one thread, on io_uring.
//   cc -O2 uring.c -o server -luring

#include "session.h"

#include <liburing.h>

// It has one operation in flight at all times. So after a completion, its buffers are ours.
struct Connection {
  int socket;
  enum Step step;
  struct Session session;
};

static struct io_uring ring;
static int listener;
static struct __kernel_timespec idle_time;
static struct __kernel_timespec pause_time = {.tv_nsec = 100 * 1000 * 1000};
// Their addresses mark the completions that are no connection's.
static char accepted, paused, ignored;

// Leaves room for one more, since linked entries must be submitted together.
static struct io_uring_sqe* new_entry(void) {
  if (io_uring_sq_space_left(&ring) < 2 && io_uring_submit(&ring) < 0) errx(1, "cannot submit");
  return io_uring_get_sqe(&ring);
}

static void start_accept(void) {
  struct io_uring_sqe* entry = new_entry();
  io_uring_prep_accept(entry, listener, NULL, NULL, 0);
  io_uring_sqe_set_data(entry, &accepted);
}

static void start_pause(void) {
  struct io_uring_sqe* entry = new_entry();
  io_uring_prep_timeout(entry, &pause_time, 0, 0);
  io_uring_sqe_set_data(entry, &paused);
}

static void drop(struct Connection* connection) {
  close_file(&connection->session);
  close(connection->socket);
  free(connection);
}

static void start_step(struct Connection* connection) {
  struct Session* session = &connection->session;
  while ((connection->step = plan(session)) == FINISH) shutdown(connection->socket, SHUT_WR);
  if (connection->step == CLOSE) {
    drop(connection);
    return;
  }
  struct io_uring_sqe* entry = new_entry();
  if (connection->step == SEND) {
    const char* bytes = session->output + session->sent;
    const size_t size = session->output_size - session->sent;
    io_uring_prep_send(entry, connection->socket, bytes, size, MSG_NOSIGNAL);
  } else {
    char* room = session->input + session->input_size;
    io_uring_prep_recv(entry, connection->socket, room, HEAD_BYTES - session->input_size, 0);
  }
  io_uring_sqe_set_data(entry, connection);
  io_uring_sqe_set_flags(entry, IOSQE_IO_LINK);
  entry = io_uring_get_sqe(&ring);
  io_uring_prep_link_timeout(entry, &idle_time, 0);  // it ends the step with ECANCELED
  io_uring_sqe_set_data(entry, &ignored);
}

static void end_step(struct Connection* connection, int result) {
  if (result > 0 && connection->step == SEND) {
    connection->session.sent += result;
  } else if (result > 0) {
    connection->session.input_size += result;
  } else if (result != -EINTR && result != -EAGAIN) {
    drop(connection);
    return;
  }
  start_step(connection);
}

static void end_accept(int result) {
  if (result < 0) {  // as after EMFILE, the next try may fail at once too
    start_pause();
    return;
  }
  start_accept();
  struct Connection* connection = calloc(1, sizeof *connection);
  if (connection == NULL) {
    close(result);
    return;
  }
  connection->socket = result;
  connection->session.file = -1;
  start_step(connection);
}

int main(int argc, char** argv) {
  errno = -io_uring_queue_init(1024, &ring, 0);
  if (errno != 0) err(69, "this system gives no io_uring");
  idle_time.tv_sec = idle_seconds();
  listener = listen_on(argc, argv, 0);
  start_accept();
  while (true) {
    errno = -io_uring_submit_and_wait(&ring, 1);
    if (errno > 0 && errno != EINTR && errno != EBUSY) err(1, "io_uring_enter");
    struct io_uring_cqe* completion;
    while (io_uring_peek_cqe(&ring, &completion) == 0) {
      void* owner = io_uring_cqe_get_data(completion);
      const int result = completion->res;
      io_uring_cqe_seen(&ring, completion);
      if (owner == &accepted) {
        end_accept(result);
      } else if (owner == &paused) {
        start_accept();
      } else if (owner != &ignored) {
        end_step(owner, result);
      }
    }
  }
}
