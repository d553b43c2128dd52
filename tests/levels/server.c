// A solution of the own-server lab: one thread, on level-triggered epoll.
//   cc -O2 server.c -o server

#include "session.h"

#include <sys/epoll.h>
#include <sys/queue.h>
#include <time.h>

enum { STEPS_IN_A_TURN = 64, MOST_EVENTS = 64, ACCEPT_PAUSE_MS = 100 };

struct Connection {
  int socket;
  unsigned events;  // what epoll watches it for
  long long deadline_ms;
  TAILQ_ENTRY(Connection) link;
  struct Session session;
};

// All have the same timeout, so the one that was active longest ago has the first deadline.
static TAILQ_HEAD(, Connection) connections = TAILQ_HEAD_INITIALIZER(connections);
static int epoll;
static int listener;
static long long resume_ms;  // when to accept again, or 0 if we accept now

static long long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static int watch(int operation, int socket, unsigned events, struct Connection* connection) {
  struct epoll_event event = {.events = events, .data.ptr = connection};
  return epoll_ctl(epoll, operation, socket, &event);
}

static void start_timeout(struct Connection* connection) {
  connection->deadline_ms = now_ms() + idle_seconds() * 1000LL;
  TAILQ_INSERT_TAIL(&connections, connection, link);
}

static void restart_timeout(struct Connection* connection) {
  TAILQ_REMOVE(&connections, connection, link);
  start_timeout(connection);
}

static void drop(struct Connection* connection) {
  TAILQ_REMOVE(&connections, connection, link);
  close_file(&connection->session);
  close(connection->socket);
  free(connection);
}

// Takes steps until one would block. Returns the events to wait for, or 0 to close.
static unsigned take_turn(struct Connection* connection) {
  struct Session* session = &connection->session;
  const int socket = connection->socket;
  for (int steps = 0; steps < STEPS_IN_A_TURN; ++steps) {
    ssize_t count = 0;
    switch (plan(session)) {
      case RECEIVE:
        count =
            recv(socket, session->input + session->input_size, HEAD_BYTES - session->input_size, 0);
        if (count < 0) return errno == EAGAIN ? EPOLLIN : 0;
        if (count == 0) return 0;
        session->input_size += count;
        break;
      case SEND:
        count = send(socket, session->output + session->sent, session->output_size - session->sent,
                     MSG_NOSIGNAL);
        if (count < 0) return errno == EAGAIN ? EPOLLOUT : 0;
        session->sent += count;
        break;
      case FINISH:
        shutdown(socket, SHUT_WR);
        break;
      case CLOSE:
        return 0;
    }
  }
  return EPOLLOUT;  // others have their turn, and then epoll reports this socket again
}

static void serve(struct Connection* connection) {
  const unsigned events = take_turn(connection);
  if (events == 0) {
    drop(connection);
    return;
  }
  if (!connection->session.has_finished) restart_timeout(connection);
  if (events != connection->events) {
    check(watch(EPOLL_CTL_MOD, connection->socket, events, connection), "epoll_ctl");
    connection->events = events;
  }
}

static void admit(int socket) {
  struct Connection* connection = calloc(1, sizeof *connection);
  if (connection == NULL) {
    close(socket);
    return;
  }
  connection->socket = socket;
  connection->events = EPOLLIN;
  connection->session.file = -1;
  start_timeout(connection);
  if (watch(EPOLL_CTL_ADD, socket, EPOLLIN, connection) < 0) drop(connection);
}

static void accept_one(void) {
  const int socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
  if (socket >= 0) {
    admit(socket);
  } else if (errno != EAGAIN && errno != ECONNABORTED) {
    // As after EMFILE, the listener may stay readable. To go on watching it would be to spin.
    check(watch(EPOLL_CTL_MOD, listener, 0, NULL), "epoll_ctl");
    resume_ms = now_ms() + ACCEPT_PAUSE_MS;
  }
}

// Does what is due. Returns how long epoll may wait, in milliseconds, or -1 for no limit.
static int keep_time(void) {
  const long long now = now_ms();
  if (resume_ms != 0 && resume_ms <= now) {
    check(watch(EPOLL_CTL_MOD, listener, EPOLLIN, NULL), "epoll_ctl");
    resume_ms = 0;
  }
  struct Connection* first;
  while ((first = TAILQ_FIRST(&connections)) != NULL && first->deadline_ms <= now) drop(first);
  long long next = resume_ms;
  if (first != NULL && (next == 0 || first->deadline_ms < next)) next = first->deadline_ms;
  return next == 0 ? -1 : (int)(next - now);
}

int main(int argc, char** argv) {
  listener = listen_on(argc, argv, SOCK_NONBLOCK);
  epoll = check(epoll_create1(0), "epoll_create1");
  check(watch(EPOLL_CTL_ADD, listener, EPOLLIN, NULL), "epoll_ctl");
  while (true) {
    struct epoll_event events[MOST_EVENTS];
    const int count = epoll_wait(epoll, events, MOST_EVENTS, keep_time());
    if (count < 0 && errno != EINTR) err(1, "epoll_wait");
    for (int index = 0; index < count; ++index) {
      if (events[index].data.ptr == NULL) {
        accept_one();
      } else {
        serve(events[index].data.ptr);
      }
    }
  }
}
