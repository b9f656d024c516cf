#include "runtime/lenders.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/twins.h"

/* ---- What this party has ---- */

static bool is_loaded_by_setup(const trf_port *port) {
    return port->used && trf_port_enters_at_setup(port);
}

static trf_status identify_ports(trf_plan *plan) {
    trf_party *party = plan->party;
    trf_tensor **roots = calloc(plan->ports_a_copy + 1, sizeof(trf_tensor *));
    trf_identity *identities = calloc(plan->graph->tensors.count, sizeof *identities);
    size_t count = 0;
    for (size_t i = 0; roots && i < plan->ports_a_copy; i++)
        if (is_loaded_by_setup(&plan->ports.items[i]))
            roots[count++] = plan->graph->tensors.items[plan->ports.items[i].tensor->id];
    trf_parties self = party->plain ? TRF_PUBLIC : TRF_PARTY(party->number);
    trf_status status = roots && identities
                            ? trf_identify(roots, count, self, identities, &party->error)
                            : trf_fail_memory(&party->error);
    for (size_t i = 0; !status && i < plan->ports_a_copy; i++) {
        trf_port *port = &plan->ports.items[i];
        if (is_loaded_by_setup(port))
            port->identity = identities[port->tensor->id];
    }
    free(roots);
    free(identities);
    return status;
}

/* Whether two ports load the same words, and would refuse the same values. */
static bool are_twins(const trf_port *a, const trf_port *b) {
    return a->identity.known && b->identity.known &&
           !memcmp(a->identity.digest, b->identity.digest, sizeof a->identity.digest) &&
           a->format.frac == b->format.frac && a->format.range == b->format.range &&
           a->tensor->calibrated.given == b->tensor->calibrated.given &&
           a->chosen.width == b->chosen.width && a->chosen.magnified == b->chosen.magnified &&
           a->chosen.magnifies == b->chosen.magnifies;
}

/* A plan may load the same values several times. Its first such port is then the twin of the
 * lender's first, and so on. */
static int32_t twin_of(const trf_plan *plan, size_t index, const trf_plan *lender) {
    const trf_port *port = &plan->ports.items[index];
    size_t earlier = 0;
    for (size_t i = 0; port->identity.known && i < index; i++)
        earlier += are_twins(port, &plan->ports.items[i]);
    for (size_t i = 0; port->identity.known && i < lender->ports_a_copy; i++)
        if (are_twins(port, &lender->ports.items[i]) && earlier-- == 0)
            return (int32_t)i;
    return TRF_NO_TWIN;
}

static int32_t *row_of(const trf_plan *plan, const trf_lenders *lenders, int lender) {
    return lenders->ports + (size_t)lender * plan->ports_a_copy;
}

/* The plan whose setup was the last before number `before`, or NULL. */
static const trf_plan *set_up_before(const trf_party *party, uint64_t before) {
    const trf_plan *last = NULL;
    for (size_t i = 0; i < party->plans.count; i++) {
        const trf_plan *plan = party->plans.items[i];
        if (plan->set_up && plan->setup_number < before &&
            (!last || plan->setup_number > last->setup_number))
            last = plan;
    }
    return last;
}

trf_status trf_lenders_find(trf_plan *plan, trf_lenders *lenders) {
    trf_party *party = plan->party;
    TRF_TRY(identify_ports(plan));
    lenders->ports = calloc(TRF_MAX_LENDERS * plan->ports_a_copy + 1, sizeof *lenders->ports);
    if (!lenders->ports)
        return trf_fail_memory(&party->error);
    for (const trf_plan *other = set_up_before(party, UINT64_MAX);
         other && lenders->count < TRF_MAX_LENDERS;
         other = set_up_before(party, other->setup_number)) {
        int32_t *row = row_of(plan, lenders, lenders->count);
        bool lends = false;
        for (size_t i = 0; i < plan->ports_a_copy; i++) {
            row[i] = twin_of(plan, i, other);
            lends |= row[i] != TRF_NO_TWIN;
        }
        if (lends)
            lenders->plans[lenders->count++] = other;
    }
    return TRF_OK;
}

/* ---- What all have ---- */

typedef struct offer {
    uint8_t proposed[TRF_DIGEST_BYTES];
    uint64_t setups[TRF_MAX_LENDERS]; /* the lenders' numbers, and then zeros */
} offer;

/* The offers go in the exchange that compares the proposals. Only if those differ are they compared
 * in the usual way, which names the first that does. */
static trf_status swap_offers(trf_party *party, const trf_lenders *lenders, offer offers[3]) {
    offer *own = &offers[party->number];
    for (int i = 0; i < lenders->count; i++)
        own->setups[i] = lenders->plans[i]->setup_number;
    size_t proposals = party->proposals.count;
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof own->proposed);
    for (size_t i = 0; i < proposals; i++)
        crypto_generichash_update(&hash, party->proposals.items[i].digest, TRF_DIGEST_BYTES);
    crypto_generichash_final(&hash, own->proposed, sizeof own->proposed);

    party->proposals.count = 0;
    TRF_TRY(trf_party_gather(party, offers, sizeof *offers));
    for (int p = 0; p < 3; p++)
        if (memcmp(offers[p].proposed, own->proposed, sizeof own->proposed) != 0) {
            party->proposals.count = proposals;
            return trf_party_agree(party, "the setup", "", 0);
        }
    return TRF_OK;
}

static bool all_offer(const offer offers[3], const trf_plan *lender) {
    int votes = 0;
    for (int p = 0; p < 3; p++)
        for (int i = 0; i < TRF_MAX_LENDERS; i++)
            votes += offers[p].setups[i] == lender->setup_number;
    return votes == 3;
}

static void keep_common_lenders(const trf_plan *plan, const offer offers[3], trf_lenders *lenders) {
    int common = 0;
    for (int i = 0; i < lenders->count; i++) {
        if (!all_offer(offers, lenders->plans[i]))
            continue;
        memmove(row_of(plan, lenders, common), row_of(plan, lenders, i),
                plan->ports_a_copy * sizeof *lenders->ports);
        lenders->plans[common++] = lenders->plans[i];
    }
    lenders->count = common;
}

/* Only its owner may know that a weight has changed. */
static trf_status keep_common_ports(trf_plan *plan, trf_lenders *lenders) {
    trf_party *party = plan->party;
    size_t count = (size_t)lenders->count * plan->ports_a_copy;
    int32_t *all = calloc(3 * count, sizeof *all);
    if (!all)
        return trf_fail_memory(&party->error);
    memcpy(all + (size_t)party->number * count, lenders->ports, count * sizeof *all);
    trf_status status = trf_party_gather(party, all, count * sizeof *all);
    for (size_t i = 0; i < count; i++)
        if (all[i] != all[count + i] || all[i] != all[2 * count + i])
            lenders->ports[i] = TRF_NO_TWIN;
    free(all);
    return status;
}

trf_status trf_lenders_agree(trf_plan *plan, trf_lenders *lenders) {
    if (plan->party->plain)
        return TRF_OK;
    offer offers[3] = {0};
    TRF_TRY(swap_offers(plan->party, lenders, offers));
    keep_common_lenders(plan, offers, lenders);
    return lenders->count ? keep_common_ports(plan, lenders) : TRF_OK;
}
