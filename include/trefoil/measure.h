/* What a machine and its links can do at best, against which a plan's time can be judged.
 * Each call takes about a second, and leaves the reason for a failure in trf_party_error. */
#ifndef TREFOIL_MEASURE_H
#define TREFOIL_MEASURE_H

#include "trefoil/party.h"

/* Ring multiply-adds a second on one CPU thread: `ceiling` for the register tile alone, with its
 * operands in the first-level cache, and `product` for a whole 1024^3 matrix product. */
TRF_API TRF_CHECKED trf_status trf_measure_gemm(trf_party *party, double *ceiling, double *product);

/* Together: `rate` is the payload bytes a second, summed over the parties, while parties 0 and 1
 * swap and party 2 sends to both, as in a run. `latency` is the seconds of one smallest round. */
TRF_API TRF_CHECKED trf_status trf_measure_channel(trf_party *party, double *rate, double *latency);

#endif
