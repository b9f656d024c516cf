#include "net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_." DIGITS

static bool made_of(const char *text, const char *characters) {
    return text[0] && !text[strspn(text, characters)];
}

/* An IPv6 address is rewritten in its shortest form, so that equal ones compare equal. */
static const char *check_host(char *host, size_t room, bool bracketed) {
    struct in6_addr raw;
    if (bracketed)
        return inet_pton(AF_INET6, host, &raw) == 1 &&
                       inet_ntop(AF_INET6, &raw, host, (socklen_t)room)
                   ? NULL
                   : "has no IPv6 address between its brackets";
    if (strchr(host, ':'))
        return "has several colons; write an IPv6 address in brackets, as in [2001:db8::1]:7100";
    if (made_of(host, DIGITS "."))
        return inet_pton(AF_INET, host, &raw) == 1 ? NULL : "has no valid IPv4 address";
    return made_of(host, NAME_CHARACTERS) ? NULL : "has no valid host name; write HOST:PORT";
}

const char *trf_address_parse(const char *text, trf_address *address) {
    if (strstr(text, "://"))
        return "is a URL; write only HOST:PORT";
    const char *colon = strrchr(text, ':');
    if (!colon || strchr(colon, ']'))
        return "has no port; write HOST:PORT";
    long port = made_of(colon + 1, DIGITS) ? strtol(colon + 1, NULL, 10) : 0;
    if (port < 1 || port > 65536 - TRF_PARTY_PORTS)
        return "does not end with a port from 1 to 65532";
    bool bracketed = text[0] == '[' && colon[-1] == ']';
    size_t length = (size_t)(colon - text) - (bracketed ? 2 : 0);
    if (length >= sizeof address->host)
        return "has a host name that is too long";
    *address = (trf_address){.port = (int)port};
    memcpy(address->host, text + bracketed, length);
    return check_host(address->host, sizeof address->host, bracketed);
}

trf_address_string trf_address_text(const trf_address *address) {
    trf_address_string string;
    (void)snprintf(string.text, sizeof string.text,
                   strchr(address->host, ':') ? "[%s]:%d" : "%s:%d", address->host, address->port);
    return string;
}

bool trf_address_is_wildcard(const trf_address *address) {
    return strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
}

bool trf_address_overlaps(const trf_address *a, const trf_address *b) {
    return strcasecmp(a->host, b->host) == 0 && abs(a->port - b->port) < TRF_PARTY_PORTS;
}

static bool is_among(const trf_address *address, const trf_address *others, int count) {
    for (int i = 0; i < count; i++)
        if (strcmp(address->host, others[i].host) == 0)
            return true;
    return false;
}

int trf_address_resolve(const trf_address *address, trf_address numeric[TRF_MAX_RESOLVED],
                        const char **reason) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    int code = getaddrinfo(address->host, NULL, &hints, &found), count = 0;
    if (code == 0) {
        for (struct addrinfo *at = found; at && count < TRF_MAX_RESOLVED; at = at->ai_next) {
            numeric[count].port = address->port;
            code = getnameinfo(at->ai_addr, at->ai_addrlen, numeric[count].host,
                               sizeof numeric[count].host, NULL, 0, NI_NUMERICHOST);
            count += code == 0 && !is_among(&numeric[count], numeric, count);
        }
        freeaddrinfo(found);
    }
    *reason = gai_strerror(code);
    return count;
}

/* Returns 0 if a party could listen at `host` and `port`, or else the reason as an errno. */
static int probe(struct in_addr host, int port) {
    int problem = 0;
    for (int i = 0; i < TRF_PARTY_PORTS && !problem; i++) {
        struct sockaddr_in at = {
            .sin_family = AF_INET, .sin_port = htons((uint16_t)(port + i)), .sin_addr = host};
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0)
            return errno;
        if (bind(fd, (struct sockaddr *)&at, sizeof at))
            problem = errno;
        close(fd);
    }
    return problem;
}

/* A port found free may be taken before the party listens. So the port lies below those that Linux
 * gives to outgoing connections, and the host is any of the 16 million in 127.0.0.0/8. */
trf_status trf_address_local(trf_address *address, trf_error *error) {
    int problem = EADDRINUSE;
    for (int attempt = 0; attempt < 100 && problem == EADDRINUSE; attempt++) {
        struct in_addr host = {htonl(0x7f010000U + randombytes_uniform(0xfe0000U))};
        *address = (trf_address){.port = 10000 + (int)randombytes_uniform(20000)};
        inet_ntop(AF_INET, &host, address->host, sizeof address->host);
        problem = probe(host, address->port);
    }
    if (problem)
        return trf_fail(error, TRF_ERROR_SYSTEM, "cannot find a free loopback port: %s",
                        strerror(problem));
    return TRF_OK;
}
