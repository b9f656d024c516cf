/* Runs a command, and meanwhile gives each packet of a TUN device back to it as late as a slow link
 * would. bench/link makes the device and routes loopback's traffic into it.
 *
 *   link_relay DEVICE MBIT MS COMMAND [ARGUMENT]...
 */
#include "wire.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SECOND = 1000000000, FAILED = 125, CANNOT_RUN = 127 };
/* It comes before each packet, and says that the checksum was left out and need not be checked. */
enum { HEADER = sizeof(struct virtio_net_hdr) };

typedef struct packet {
    struct packet *next_spare;
    size_t size;
    uint8_t bytes[HEADER + IP_MAXPACKET];
} packet;

typedef struct {
    int device;
    wire wire;
    packet *spare;
} relay;

static int64_t now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (int64_t)t.tv_sec * SECOND + t.tv_nsec;
}

static double number(const char *text, double least, double most) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        errx(FAILED, "%s is not a number from %g to %g", text, least, most);
    return value;
}

static int open_device(const char *name) {
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR};
    (void)snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int device = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (device < 0 || ioctl(device, TUNSETIFF, &request) ||
        ioctl(device, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4))
        err(FAILED, "cannot open the device %s", name);
    return device;
}

static pid_t start(char **command) {
    pid_t child = fork();
    if (child < 0)
        err(FAILED, "cannot start %s", command[0]);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        execvp(command[0], command);
        err(CANNOT_RUN, "cannot run %s", command[0]);
    }
    return child;
}

/* False if the device has no packet. */
static bool take_one(relay *r) {
    if (!r->spare && !(r->spare = calloc(1, sizeof *r->spare)))
        err(FAILED, "cannot hold a packet");
    packet *p = r->spare;
    ssize_t size = read(r->device, p->bytes, sizeof p->bytes);
    if (size < 0 && errno == EAGAIN)
        return false;
    if (size < HEADER)
        err(FAILED, "cannot read a packet");
    r->spare = p->next_spare;
    p->size = (size_t)size;
    if (!wire_send(&r->wire, p, p->bytes + HEADER, p->size - HEADER, now()))
        errx(FAILED, "out of memory, or too many connections are sending at once");
    return true;
}

static void deliver_arrived(relay *r) {
    for (packet *p; (p = wire_receive(&r->wire, now()));) {
        if (write(r->device, p->bytes, p->size) < 0)
            err(FAILED, "cannot deliver a packet");
        p->next_spare = r->spare;
        r->spare = p;
    }
}

/* Sleeps until there is a packet to take or deliver. False once the process has ended. */
static bool await_work(const relay *r, int process) {
    int64_t wait = wire_next(&r->wire) - now();
    wait = wait < 0 ? 0 : wait;
    struct timespec timeout = {.tv_sec = wait / SECOND, .tv_nsec = wait % SECOND};
    struct pollfd watched[] = {{.fd = process, .events = POLLIN},
                               {.fd = r->device, .events = POLLIN}};
    if (ppoll(watched, 2, &timeout, NULL) < 0 && errno != EINTR)
        err(FAILED, "cannot wait for a packet");
    return !watched[0].revents;
}

int main(int argc, char **argv) {
    if (argc < 5)
        errx(FAILED, "usage: link_relay DEVICE MBIT MS COMMAND [ARGUMENT]...");
    static relay r;
    r.wire.megabits = number(argv[2], 1, 1e5);
    r.wire.delay = (int64_t)(1e6 * number(argv[3], 0, 1e3));
    r.device = open_device(argv[1]);
    /* The parties keep every core busy, and a packet must not wait for its turn behind them. */
    if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){1}))
        err(FAILED, "cannot get real-time priority");

    pid_t child = start(argv + 4);
    int process = (int)syscall(SYS_pidfd_open, child, 0);
    if (process < 0)
        err(FAILED, "cannot watch %s", argv[4]);
    while (await_work(&r, process)) {
        do
            deliver_arrived(&r);
        while (take_one(&r));
    }
    int status;
    if (waitpid(child, &status, 0) < 0)
        err(FAILED, "cannot wait for %s", argv[4]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
