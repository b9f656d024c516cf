/* Hosts and ports. */
#ifndef TRF_NET_ADDRESS_H
#define TRF_NET_ADDRESS_H

#include "trefoil/types.h"

/* A party's port and those after it that are set aside for it. */
#define TRF_PARTY_PORTS 4
#define TRF_CLIENT_PORT 2 /* it and the next are for clients */
#define TRF_MAX_RESOLVED 8

/* A host name, or an IPv4 or IPv6 address without brackets. */
typedef struct trf_address {
    char host[256];
    int port;
} trf_address;

typedef struct trf_address_string {
    char text[272];
} trf_address_string;

/* Reads HOST:PORT or [IPV6]:PORT. Returns NULL, or what is wrong with it, as in "has no port". */
const char *trf_address_parse(const char *text, trf_address *address);
trf_address_string trf_address_text(const trf_address *address);

/* Whether it is 0.0.0.0 or [::], which can be listened on but names no host. */
bool trf_address_is_wildcard(const trf_address *address);

/* Whether two parties at these addresses would have a port in common. */
bool trf_address_overlaps(const trf_address *a, const trf_address *b);

/* The distinct numeric forms of `address`. Returns their count, or 0 and the resolver's reason. */
int trf_address_resolve(const trf_address *address, trf_address numeric[TRF_MAX_RESOLVED],
                        const char **reason);

/* A loopback address whose ports are free, and that no other job is likely to pick. */
trf_status trf_address_local(trf_address *address, trf_error *error);

#endif
