/* Many requests of many clients must leave nothing behind at the parties. */
#ifndef TESTS_SERVE_SOAK_H
#define TESTS_SERVE_SOAK_H

#include "fleet.h"

/* So many clients stay connected, and a tenth as many come and go. After a warm-up, those that stay
 * make `requests` between them. */
void soak(fleet *f, int clients, long requests);

#endif
