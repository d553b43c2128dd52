// HTTP for one connection, for server.c and uring.c. It makes no call on the connection's socket:
// plan() says what the server must do next. Also here is what both servers do at their start.

#pragma once

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 8192, PIECE_BYTES = 16384 };

enum Step {
  RECEIVE,  // into the free part of `input`, and add the count to `input_size`
  SEND,     // the rest of `output`, and add the count to `sent`
  FINISH,   // shut down the sending half
  CLOSE,
};

struct Session {
  size_t input_size;
  unsigned long long body_left;  // of the latest request, to be skipped
  size_t output_size;
  size_t sent;
  int file;  // whose bytes follow the output, or -1
  off_t file_left;
  bool is_last;  // no request follows the latest
  bool has_finished;
  char input[HEAD_BYTES];
  char output[PIECE_BYTES];
};

static void close_file(struct Session* session) {
  if (session->file >= 0) close(session->file);
  session->file = -1;
}

static void write_head(struct Session* session, const char* status, off_t length) {
  const char* ending = session->is_last ? "Connection: close\r\n" : "";
  session->output_size = sprintf(session->output, "HTTP/1.1 %s\r\nContent-Length: %lld\r\n%s\r\n",
                                 status, (long long)length, ending);
}

static void refuse(struct Session* session, const char* status) {
  session->is_last = true;
  write_head(session, status, 0);
}

// Turns each %XX into its byte, in place. Returns false for a broken escape, or a zero byte.
static bool decode(char* path) {
  char* to = path;
  for (const char* from = path; *from != '\0'; ++from) {
    unsigned byte = (unsigned char)*from;
    if (byte == '%') {
      if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2])) return false;
      sscanf(from + 1, "%2x", &byte);
      if (byte == 0) return false;
      from += 2;
    }
    *to++ = (char)byte;
  }
  *to = '\0';
  return true;
}

static void open_file(struct Session* session, const char* path) {
  char name[HEAD_BYTES + 16];
  sprintf(name, ".%s%s", path, path[strlen(path) - 1] == '/' ? "index.html" : "");
  struct stat about;
  session->file = open(name, O_RDONLY | O_NONBLOCK);
  if (session->file < 0 && (errno == EMFILE || errno == ENFILE)) {
    refuse(session, "503 Service Unavailable");
  } else if (session->file < 0 || fstat(session->file, &about) < 0 || !S_ISREG(about.st_mode)) {
    close_file(session);
    write_head(session, "404 Not Found", 0);
  } else {
    session->file_left = about.st_size;
    write_head(session, "200 OK", about.st_size);
  }
}

// Returns false if the field is malformed.
static bool read_field(struct Session* session, char* line) {
  const char* name = strsep(&line, ":");
  if (line == NULL) return false;
  const char* value = line + strspn(line, " \t");
  if (strcasecmp(name, "Connection") == 0 && strcasestr(value, "close")) session->is_last = true;
  if (strcasecmp(name, "Content-Length") == 0) {
    const size_t digits = strspn(value, "0123456789");
    if (digits == 0 || digits > 18 || value[digits] != '\0') return false;
    session->body_left = strtoull(value, NULL, 10);
  }
  return strcasecmp(name, "Transfer-Encoding") != 0;
}

// Returns false if the head is malformed.
static bool answer(struct Session* session, char* head) {
  char* rest = NULL;
  char* version = strtok_r(head, "\r\n", &rest);
  const char* method = strsep(&version, " ");
  char* path = strsep(&version, " ");
  if (version == NULL || path[0] != '/') return false;
  session->is_last = strcmp(version, "HTTP/1.1") != 0;
  for (char* line; (line = strtok_r(NULL, "\r\n", &rest)) != NULL;) {
    if (!read_field(session, line)) return false;
  }
  path[strcspn(path, "?")] = '\0';
  if (!decode(path) || strstr(path, "/../") != NULL) return false;

  const bool is_head = strcmp(method, "HEAD") == 0;
  if (is_head || strcmp(method, "GET") == 0) {
    open_file(session, path);
  } else {
    refuse(session, "501 Not Implemented");
  }
  if (is_head || session->file_left == 0) close_file(session);
  return true;
}

static void drop_input(struct Session* session, size_t count) {
  session->input_size -= count;
  memmove(session->input, session->input + count, session->input_size);
}

static enum Step next_request(struct Session* session) {
  size_t skipped = session->input_size;
  if (skipped > session->body_left) skipped = session->body_left;
  drop_input(session, skipped);
  session->body_left -= skipped;

  char* end = memmem(session->input, session->input_size, "\r\n\r\n", 4);
  if (end == NULL && session->input_size < HEAD_BYTES) return RECEIVE;
  if (end == NULL) {
    refuse(session, "431 Request Header Fields Too Large");
    return SEND;
  }
  *end = '\0';
  if (!answer(session, session->input)) refuse(session, "400 Bad Request");
  drop_input(session, end + 4 - session->input);
  return SEND;
}

static enum Step next_piece(struct Session* session) {
  const size_t wanted = session->file_left < PIECE_BYTES ? session->file_left : PIECE_BYTES;
  const ssize_t count = read(session->file, session->output, wanted);
  if (count <= 0) return CLOSE;  // the file has shrunk, and the head has promised more
  session->output_size = count;
  session->file_left -= count;
  if (session->file_left == 0) close_file(session);
  return SEND;
}

static enum Step plan(struct Session* session) {
  if (session->sent < session->output_size) return SEND;
  session->sent = session->output_size = 0;
  if (session->file >= 0) return next_piece(session);
  if (!session->is_last) return next_request(session);
  if (!session->has_finished) {
    session->has_finished = true;
    return FINISH;
  }
  session->input_size = 0;  // unread input would turn the close into a reset, so drain it
  return RECEIVE;
}

static int check(int result, const char* call) {
  if (result < 0) err(1, "%s", call);
  return result;
}

static int idle_seconds(void) {
  const char* text = getenv("IDLE_SECONDS");
  return text != NULL ? atoi(text) : 60;
}

static int listen_on(int argc, char** argv, int flags) {
  if (argc != 2) errx(2, "give one port");
  struct sockaddr_in address = {.sin_family = AF_INET};
  address.sin_port = htons(atoi(argv[1]));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int on = 1;
  const int listener = check(socket(AF_INET, SOCK_STREAM | flags, 0), "socket");
  check(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "SO_REUSEADDR");
  // Each accepted socket inherits this.
  check(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY");
  check(bind(listener, (struct sockaddr*)&address, sizeof address), "bind");
  check(listen(listener, SOMAXCONN), "listen");
  return listener;
}
