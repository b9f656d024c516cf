/* Which requests all three parties have. Each tells the others its list, and all then decide alike.
 */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "serve/server.h"

typedef struct verdict {
    int lacking; /* a party that surely does not have it, or -1 */
    bool unlisted, differs;
    size_t place; /* in party 0's list */
} verdict;

/* Lists mostly have one order, so the search starts after the last find. */
static const trf_request_mark *search(const trf_ballot *ballot, size_t count, size_t *next,
                                      const trf_request_mark *wanted) {
    for (size_t step = 0; step < count; step++) {
        size_t at = (*next + step) % count;
        if (memcmp(ballot->marks[at].id, wanted->id, sizeof wanted->id) == 0) {
            *next = at + 1;
            return &ballot->marks[at];
        }
    }
    return NULL;
}

static verdict judge(const trf_ballot ballots[3], const size_t counts[3], size_t next[3],
                     const trf_request_mark *own) {
    verdict v = {.lacking = -1};
    for (int p = 0; p < 3; p++) {
        const trf_request_mark *theirs = search(&ballots[p], counts[p], &next[p], own);
        v.unlisted |= !theirs;
        v.differs |= theirs && memcmp(theirs, own, sizeof *own) != 0;
        if (!theirs && !ballots[p].holding)
            v.lacking = p;
    }
    v.place = next[0] - 1;
    return v;
}

static trf_status exchange_lists(trf_server *server, size_t counts[3]) {
    const trf_request_list *list = &server->list;
    trf_party *party = server->party;
    trf_ballot *own = &server->ballots[party->number];
    own->due = list->due;
    own->holding = list->holding;
    own->idle = list->idle;
    own->leaving = list->leaving;
    for (size_t i = 0; i < list->count; i++)
        own->marks[i] = list->requests[i]->mark;
    size_t bytes[3] = {0}, head = offsetof(trf_ballot, marks);
    bytes[party->number] = head + list->count * sizeof *own->marks;
    TRF_TRY(trf_party_gather_uneven(party, server->ballots, sizeof *own, bytes));
    server->idle = server->leaving = 0;
    for (int p = 0; p < 3; p++) {
        counts[p] = bytes[p] > head ? (bytes[p] - head) / sizeof *own->marks : 0;
        server->idle |= server->ballots[p].idle ? TRF_PARTY(p) : 0;
        server->leaving |= server->ballots[p].leaving ? TRF_PARTY(p) : 0;
    }
    return TRF_OK;
}

static void refuse_if_hopeless(trf_server *server, trf_request *request, verdict v) {
    if (v.differs) {
        trf_desk_refuse(&server->desk, request, TRF_REFUSAL_INVALID,
                        "got a part that disagrees with another party's");
    } else if (v.lacking >= 0 &&
               trf_now() - request->listed_at > trf_patience_for((uint64_t)request->bytes)) {
        char text[64];
        (void)snprintf(text, sizeof text, "waited in vain for party %d to get its part", v.lacking);
        trf_desk_refuse(&server->desk, request, TRF_REFUSAL_INCOMPLETE, text);
    }
}

static trf_status compare_lists(trf_server *server, size_t counts[3]) {
    size_t next[3] = {0};
    trf_desk_list(&server->desk, &server->list);
    TRF_TRY(exchange_lists(server, counts));
    const trf_ballot *all = server->ballots;
    trf_desk_compared(&server->desk, !server->list.due && (all[0].due || all[1].due || all[2].due));
    memset(server->common, 0, counts[0] * sizeof(trf_request *));
    for (size_t i = 0; i < server->list.count; i++) {
        trf_request *request = server->list.requests[i];
        verdict v = judge(server->ballots, counts, next, &request->mark);
        request->common = !v.unlisted && !v.differs;
        if (request->common)
            server->common[v.place] = request;
        else
            refuse_if_hopeless(server, request, v);
    }
    server->common_count = 0;
    for (size_t i = 0; i < counts[0]; i++)
        if (server->common[i])
            server->common[server->common_count++] = server->common[i];
    return TRF_OK;
}

/* A party may have sent its list long before the others, as party 2 does when it ends a run early.
 * A second exchange then costs less than a small batch would. */
trf_status trf_server_vote(trf_server *server) {
    size_t counts[3];
    TRF_TRY(compare_lists(server, counts));
    size_t most = trf_most_unsigned(counts[0], trf_most_unsigned(counts[1], counts[2]));
    bool is_short = server->common_count && server->common_count < most * 7 / 8 &&
                    (int64_t)server->common_count < server->model.offer.most_slots;
    return is_short && !server->leaving ? compare_lists(server, counts) : TRF_OK;
}
