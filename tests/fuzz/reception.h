/* A party's desk with no door and no thread, to which a script happens. */
#ifndef TESTS_FUZZ_RECEPTION_H
#define TESTS_FUZZ_RECEPTION_H

#include "serve/offer.h"

/* Each step is a byte, with the kind of step in its high half and a connection in its low half. A
 * message follows its step, after a byte for its length. */
void fuzz_reception(const uint8_t *script, size_t size, trf_offer offer, int party);

#endif
