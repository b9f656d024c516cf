/* Jobs of three processes whose links each go through a proxy. */
#ifndef TESTS_JOB_LINKS_H
#define TESTS_JOB_LINKS_H

#include "cli/command.h"
#include "net/proxy.h"

#define REVEAL "trefoil reveal --key keys/party0.key --key keys/party1.key --key keys/party2.key "
#define INFER "infer m.onnx --input x.npy --batch 2 --in-flight 3 "

enum { INFER_ROWS = 61 };

/* Number i is before party i, on its link with the next. A test may fill in the second set. */
extern proxy *links[3], *other_links[3];

/* As command_test, with keys and a cluster file in keys/. */
int start_proxies(void **state);
int end_proxies(void **state);
#define proxied_test(test) cmocka_unit_test_setup_teardown(test, start_proxies, end_proxies)

/* Writes a cluster file with those keys and new addresses, and starts its proxies. */
void put_proxied_cluster(const char *path, proxy *made[3]);

/* Party i writes reportI.json. The links' counts of bulk bytes start from 0. */
extern process *parties[3];
void start_three(const char *command);
void all_end(int status, const char *words);

int count_of(const char *text, const char *words);

#endif
