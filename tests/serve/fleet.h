/* Three processes of `trefoil serve` on loopback, which serve the small network of service.h. */
#ifndef TESTS_SERVE_FLEET_H
#define TESTS_SERVE_FLEET_H

#include "cli/command.h"
#include "crowd.h"
#include "net/proxy.h"

typedef struct fleet {
    trf_cluster cluster; /* as clients have it */
    trf_key *keys[2];    /* both are listed */
    double timeout;      /* the parties' */
    process *parties[3];
    trf_address metrics[3];
    /* NULL without proxies. Each party's caller reaches it by `links`, and clients by `doors`. */
    proxy *links[3], *doors[3];
    crowd *crowd;
    bool passed; /* unless a test ends by setting this, the parties' last lines are printed */
} fleet;

/* cmocka fixtures, whose state is a fleet that has not started. */
int fleet_new(void **state);
int fleet_free(void **state);
#define FLEET_TEST(test) cmocka_unit_test_setup_teardown(test, fleet_new, fleet_free)

/* Returns once all three are ready. */
void fleet_start(fleet *f, double timeout, bool with_proxies);

/* Frees the crowd, and stops the parties, which must end well. */
void fleet_finish(fleet *f);

void fleet_start_party(fleet *f, int party);

/* Sends SIGKILL or SIGTERM, and waits for the end that is due. */
void fleet_end_party(fleet *f, int party, int signal);

/* The figure of that name, without "trefoil_". It waits for a party that is still starting. */
double fleet_metric(const fleet *f, int party, const char *name);

/* Waits until a figure is from `least` to `most`. */
void fleet_await(const fleet *f, int party, const char *name, double least, double most);
void fleet_await_all(const fleet *f, const char *name, double value);

#endif
