// Talks to itself over loopback. Each line is "HOW ASKED ANSWERED", with the bytes of a request and
// of its response. HOW is open for a connection that stays, again for that one, or brief.

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void pass(int from, int to, long size) {
  static char bytes[4096];
  if (write(from, bytes, size) != size || recv(to, bytes, size, MSG_WAITALL) != size) abort();
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr* generic = (struct sockaddr*)&address;
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (listener < 0 || bind(listener, generic, size) != 0 || listen(listener, 1) != 0 ||
      getsockname(listener, generic, &size) != 0)
    abort();
  int client = -1;
  int server = -1;
  for (char line[64]; fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) {
    if (line[0] != 'a') {
      client = socket(AF_INET, SOCK_STREAM, 0);
      if (client < 0 || connect(client, generic, size) != 0) abort();
      server = accept(listener, NULL, NULL);
    }
    char* rest = strchr(line, ' ');
    if (rest == NULL || client < 0 || server < 0) abort();
    pass(client, server, strtol(rest, &rest, 10));
    pass(server, client, strtol(rest, &rest, 10));
    if (line[0] == 'b' && (close(client) != 0 || close(server) != 0)) abort();
    puts("done");
  }
  return 0;
}
