#include "proxy.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct connection {
    proxy *proxy;
    int port, ends[2];
    unsigned resets_before, bulk_number;
} connection;

static int tcp_socket(const trf_address *address, int port, int flags, struct sockaddr_in *at) {
    *at = (struct sockaddr_in){.sin_family = AF_INET,
                               .sin_port = htons((uint16_t)(address->port + port))};
    inet_pton(AF_INET, address->host, &at->sin_addr);
    int fd = socket(AF_INET, SOCK_STREAM | flags, 0), on = 1;
    if (fd < 0)
        abort();
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return fd;
}

int tcp_connect(const trf_address *address, int port) {
    struct sockaddr_in at;
    int fd = tcp_socket(address, port, 0, &at);
    if (connect(fd, (struct sockaddr *)&at, sizeof at) == 0)
        return fd;
    close(fd);
    return -1;
}

int tcp_begin_connect(const trf_address *address, int port) {
    struct sockaddr_in at;
    int fd = tcp_socket(address, port, SOCK_NONBLOCK, &at);
    (void)connect(fd, (struct sockaddr *)&at, sizeof at);
    return fd;
}

int tcp_listen(const trf_address *address, int port) {
    struct sockaddr_in at;
    int fd = tcp_socket(address, port, 0, &at);
    assert_true(bind(fd, (struct sockaddr *)&at, sizeof at) == 0 && listen(fd, 16) == 0);
    return fd;
}

static proxy_mode mode_of(const connection *c) {
    unsigned only = c->proxy->only_bulk;
    bool is_spared = c->port == BULK_PORT && only && only != c->bulk_number;
    return is_spared ? PROXY_PASS : c->proxy->mode[c->port];
}

static bool forward(const connection *c, int from) {
    proxy *p = c->proxy;
    uint8_t data[1 << 16];
    ssize_t got = recv(c->ends[from], data, sizeof data, 0);
    if (got <= 0)
        return false;
    size_t bytes = (size_t)got;
    proxy_mode mode = mode_of(c);
    if (mode == PROXY_DROP) {
        p->dropped = true;
        return true;
    }
    if (mode == PROXY_SLOW)
        pause_ms(20);
    if (mode == PROXY_DAMAGE && p->damage_from_end <= bytes)
        data[bytes - p->damage_from_end] ^= 1;
    size_t due = p->reset_at, before = p->passed[c->port];
    bool resets = c->port == BULK_PORT && due && before + bytes >= due;
    if (resets)
        bytes = due > before ? due - before : 0;
    p->passed[c->port] += bytes;
    size_t at = atomic_fetch_add(&p->recorded, bytes);
    if (at + bytes <= sizeof p->record)
        memcpy(p->record + at, data, bytes);
    bool sent = send(c->ends[!from], data, bytes, MSG_NOSIGNAL) == (ssize_t)bytes;
    if (resets) {
        p->reset_at = p->reset_every ? due + p->reset_every : 0;
        p->resets++;
    }
    return sent;
}

static void *relay(void *user) {
    connection *c = user;
    struct pollfd ends[2] = {{c->ends[0], POLLIN, 0}, {c->ends[1], POLLIN, 0}};
    bool open = c->ends[1] >= 0;
    while (open && mode_of(c) != PROXY_RESET && c->proxy->resets == c->resets_before) {
        poll(ends, 2, 10);
        for (int i = 0; i < 2 && open && c->proxy->resets == c->resets_before; i++)
            open = !ends[i].revents || forward(c, i);
    }
    struct linger reset = {.l_onoff = open};
    for (int i = 0; i < 2; i++) {
        setsockopt(c->ends[i], SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        close(c->ends[i]);
    }
    free(c);
    return NULL;
}

static _Noreturn void serve(proxy *p) {
    struct pollfd ports[2] = {{p->listeners[0], POLLIN, 0}, {p->listeners[1], POLLIN, 0}};
    for (;;) {
        poll(ports, 2, -1);
        int port = ports[CONTROL_PORT].revents ? CONTROL_PORT : BULK_PORT;
        connection *c = malloc(sizeof *c);
        pthread_t thread;
        if (!c)
            abort();
        *c = (connection){p,
                          port,
                          {accept(ports[port].fd, NULL, NULL), -1},
                          p->resets,
                          port == BULK_PORT ? ++p->bulk_accepted : 0};
        p->accepted++;
        c->ends[1] = tcp_connect(&p->target, port);
        if (pthread_create(&thread, NULL, relay, c) || pthread_detach(thread))
            abort();
    }
}

proxy *proxy_start(job *j) {
    return j->proxy = proxy_before(&j->players[1].cluster.parties[0].address);
}

proxy *proxy_before(trf_address *address) {
    proxy *p = shared_memory(sizeof *p);
    p->target = *address;
    assert_int_equal(trf_address_local(address, NULL), TRF_OK);
    for (int port = 0; port < 2; port++)
        p->listeners[port] = tcp_listen(address, port);
    pid_t pid = start_child();
    if (pid == 0)
        serve(p);
    p->pid = pid;
    close(p->listeners[0]);
    close(p->listeners[1]);
    return p;
}

void proxy_end(proxy *p) {
    if (!p)
        return;
    if (p->pid && kill(p->pid, SIGKILL) == 0)
        waitpid(p->pid, NULL, 0);
    munmap(p, sizeof *p);
}
