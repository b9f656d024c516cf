/* The plans that a server keeps: for each shape of slot, one for 1, 2, 4 and more slots. They hold
 * one copy of the weights. The three parties keep the same ones, since all that decides is public.
 */
#ifndef TRF_SERVE_PLANS_H
#define TRF_SERVE_PLANS_H

#include "serve/log.h"
#include "serve/metrics.h"
#include "serve/model.h"

enum { TRF_MOST_PLANS = 64 };

typedef struct trf_served_plan {
    trf_plan *plan;
    int64_t slots;
    int64_t most_slots; /* that a plan of these shapes may have */
    uint64_t bytes;     /* beside the weights */
    uint64_t used_at;   /* the party's count of runs */
    trf_shape *shapes;  /* of a slot's inputs, and then of its outputs */
} trf_served_plan;

/* Start one with its first four members. */
typedef struct trf_served_plans {
    const trf_served_model *model;
    const trf_server_options *options;
    trf_server_log *log;
    trf_metrics *metrics;
    trf_served_plan items[TRF_MOST_PLANS];
    size_t count;
} trf_served_plans;

/* Those that are done together fail only if the parties are cut off, with the party's error. */

/* Together, after connecting: keeps the plans that all three have. */
trf_status trf_plans_reconcile(trf_served_plans *plans);

/* Together: the plan for up to so many slots of these shapes, set up. It has fewer slots if that is
 * all that fits, and lasts until the next call. If there can be none, `*found` is NULL and
 * `refusal` says why. */
trf_status trf_plans_get(trf_served_plans *plans, const trf_shape *shapes, int64_t slots,
                         trf_served_plan **found, trf_error *refusal);

/* Together: has the dealer work ahead for one of the plans that are likely to be needed next. */
trf_status trf_plans_deal_ahead(trf_served_plans *plans);

void trf_plans_free(trf_served_plans *plans);

bool trf_same_shapes(const trf_shape *a, const trf_shape *b, size_t count);

#endif
