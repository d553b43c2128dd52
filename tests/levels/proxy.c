// A solution of levels 1 to 8 of the own-proxy lab: a thread for each client, blocking calls, and
// a new connection to an upstream for each request.
#define _GNU_SOURCE
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEAD_BYTES = 16384, MOST_FIELDS = 100, MOST_UPSTREAMS = 16 };
enum { CHUNKED = -1, UNTIL_CLOSE = -2, BAD_LENGTH = -3 };  // In place of a body's length.

struct head {
  char text[HEAD_BYTES];  // The first line, and then the strings below.
  char* names[MOST_FIELDS];
  char* values[MOST_FIELDS];
  int count;
};

// stdio buffers each direction of a socket.
struct peer {
  FILE* in;
  FILE* out;
};

static struct addrinfo* upstreams[MOST_UPSTREAMS];
static unsigned upstream_count;
static atomic_uint turn;
static struct timeval upstream_limit = {.tv_sec = 60};

static struct peer open_peer(int fd) {
  return (struct peer){fdopen(fd, "r"), fdopen(dup(fd), "w")};
}

static void close_peer(struct peer peer) {
  fclose(peer.out);
  fclose(peer.in);
}

// Without its CR LF. After a failure, errno says whether the time ran out.
static bool read_line(FILE* in, char* line, size_t room) {
  errno = 0;
  char* end = room > 2 && fgets(line, (int)room, in) ? strstr(line, "\r\n") : NULL;
  if (end) *end = '\0';
  return end;
}

static bool read_head(FILE* in, struct head* head) {
  head->count = 0;
  for (char* line = head->text; read_line(in, line, head->text + HEAD_BYTES - line);) {
    if (!*line) return line != head->text;
    char* next = line + strlen(line) + 1;
    if (line != head->text) {
      char* colon = strchr(line, ':');
      if (!colon || head->count == MOST_FIELDS) return false;
      *colon = '\0';
      head->names[head->count] = line;
      head->values[head->count++] = colon + 1 + strspn(colon + 1, " \t");
    }
    line = next;
  }
  return false;
}

static bool has_word(const struct head* head, const char* name, const char* word) {
  for (int i = 0; i < head->count; i++) {
    if (strcasecmp(head->names[i], name) != 0) continue;
    for (const char* rest = head->values[i]; *(rest += strspn(rest, ", "));) {
      size_t size = strcspn(rest, ", ");
      if (size == strlen(word) && strncasecmp(rest, word, size) == 0) return true;
      rest += size;
    }
  }
  return false;
}

static long length_of(const struct head* head, long otherwise) {
  long length = has_word(head, "Transfer-Encoding", "chunked") ? CHUNKED : otherwise;
  bool is_said = length == CHUNKED;
  for (int i = 0; i < head->count; i++) {
    if (strcasecmp(head->names[i], "Content-Length") != 0) continue;
    size_t digits = strspn(head->values[i], "0123456789");
    if (is_said || digits == 0 || digits > 18 || head->values[i][digits]) return BAD_LENGTH;
    length = atol(head->values[i]);
    is_said = true;
  }
  return length;
}

static bool send_head(FILE* out, const struct head* head, const char* own) {
  fprintf(out, "%s\r\n", head->text);
  for (int i = 0; i < head->count; i++) {
    const char* name = head->names[i];
    if (strcasecmp(name, "Connection") != 0 && strcasecmp(name, "Keep-Alive") != 0 &&
        !has_word(head, "Connection", name)) {
      fprintf(out, "%s: %s\r\n", name, head->values[i]);
    }
  }
  fprintf(out, "%s\r\n", own);
  return fflush(out) == 0;
}

static bool copy(FILE* in, FILE* out, long left) {
  char piece[4096];
  while (left > 0) {
    size_t wanted = left < (long)sizeof piece ? (size_t)left : sizeof piece;
    if (fread(piece, 1, wanted, in) != wanted || fwrite(piece, 1, wanted, out) != wanted) {
      return false;
    }
    left -= (long)wanted;
  }
  return fflush(out) == 0;
}

// Chunks go on as they came. The lab has no trailers.
static bool copy_chunks(FILE* in, FILE* out) {
  char line[256];
  for (long size = 1; size > 0;) {
    if (!read_line(in, line, sizeof line) || sscanf(line, "%8lx", &size) != 1) return false;
    fprintf(out, "%s\r\n", line);
    if (!copy(in, out, size + 2)) return false;
  }
  return true;
}

static bool copy_into_chunks(FILE* in, FILE* out) {
  char piece[4096];
  while (!feof(in)) {
    size_t size = fread(piece, 1, sizeof piece, in);
    if (ferror(in) || ferror(out)) return false;
    if (size == 0) break;
    fprintf(out, "%zx\r\n", size);
    fwrite(piece, 1, size, out);
    fputs("\r\n", out);
  }
  fputs("0\r\n\r\n", out);
  return fflush(out) == 0;
}

static bool copy_body(FILE* in, FILE* out, long length) {
  if (length == UNTIL_CLOSE) return copy_into_chunks(in, out);
  return length == CHUNKED ? copy_chunks(in, out) : copy(in, out, length);
}

static int connect_to_any(void) {
  unsigned first = turn++;
  for (unsigned step = 0; step < upstream_count; step++) {
    const struct addrinfo* address = upstreams[(first + step) % upstream_count];
    int fd = socket(address->ai_family, SOCK_STREAM, 0);
    // The second limits connect too.
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &upstream_limit, sizeof upstream_limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &upstream_limit, sizeof upstream_limit);
    if (connect(fd, address->ai_addr, address->ai_addrlen) == 0) return fd;
    close(fd);
  }
  return -1;
}

static bool refuse(struct peer client, int status) {
  fprintf(client.out, "HTTP/1.1 %d No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", status);
  return false;
}

// Returns whether the client may send another request.
static bool forward(struct peer client, struct peer upstream, const struct head* request) {
  struct head reply;
  if (!send_head(upstream.out, request, "Via: 1.1 ladder\r\nConnection: close\r\n") ||
      !copy_body(client.in, upstream.out, length_of(request, 0)) ||
      !read_head(upstream.in, &reply)) {
    return refuse(client, errno == EAGAIN ? 504 : 502);
  }
  int status = 0;
  long length = length_of(&reply, UNTIL_CLOSE);
  if (sscanf(reply.text, "HTTP/1.%*1d %3d", &status) != 1 || length == BAD_LENGTH) {
    return refuse(client, 502);
  }
  if (strncmp(request->text, "HEAD ", 5) == 0 || status == 204 || status == 304) length = 0;
  const char* own = length == UNTIL_CLOSE ? "Transfer-Encoding: chunked\r\n" : "";
  return send_head(client.out, &reply, own) && copy_body(upstream.in, client.out, length) &&
         !has_word(request, "Connection", "close");
}

static bool answer(struct peer client) {
  struct head request;
  if (!read_head(client.in, &request)) return feof(client.in) ? false : refuse(client, 400);
  int end = 0;
  sscanf(request.text, "%*[A-Z] %*s HTTP/1.1%n", &end);
  if (end == 0 || length_of(&request, 0) == BAD_LENGTH) return refuse(client, 400);
  int fd = connect_to_any();
  if (fd < 0) return refuse(client, 502);
  struct peer upstream = open_peer(fd);
  bool goes_on = forward(client, upstream, &request);
  close_peer(upstream);
  return goes_on;
}

static void* serve(void* fd) {
  struct peer client = open_peer((int)(intptr_t)fd);
  while (answer(client)) {
  }
  close_peer(client);
  return NULL;
}

int main(int argc, char** argv) {
  signal(SIGPIPE, SIG_IGN);
  if (getenv("UPSTREAM_SECONDS")) upstream_limit.tv_sec = atoi(getenv("UPSTREAM_SECONDS"));
  for (int i = 2; i < argc && upstream_count < MOST_UPSTREAMS; i++) {
    const char* host = strsep(&argv[i], ":");
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    if (getaddrinfo(host, argv[i], &hints, &upstreams[upstream_count++]) != 0) return 2;
  }
  if (upstream_count == 0) return 2;
  struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = htons(atoi(argv[1]))};
  own.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (struct sockaddr*)&own, sizeof own) != 0 || listen(listener, 128) != 0) {
    perror("listen");
    return 1;
  }
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    pthread_t thread;
    if (fd < 0) continue;
    if (pthread_create(&thread, NULL, serve, (void*)(intptr_t)fd) == 0) {
      pthread_detach(thread);
    } else {
      close(fd);
    }
  }
}
