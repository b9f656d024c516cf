/* What the parties do together to align two files. */
#include <string.h>

#include "formats/alignment.h"
#include "runtime/party.h"

/* Each owner tells the other that its draft is on disk. One that fails gives up instead. */
static trf_status confirm_drafts(trf_party *party, int peer) {
    uint8_t own = 1, other;
    return trf_channel_exchange(party->channel, &(trf_piece){peer, &own, 1}, 1,
                                &(trf_piece){peer, &other, 1}, 1, false, &party->error);
}

/* All of it is one hidden stretch, so the third party cannot time a step, or an owner, alone. */
static trf_status intersect_and_draft(trf_party *party, int peer, trf_alignment *alignment,
                                      const char *path) {
    trf_error *error = &party->error;
    TRF_TRY(trf_alignment_open_draft(path, &alignment->draft, error));
    trf_channel_hide(party->channel, peer);
    TRF_TRY(trf_intersect_hidden(party->channel, peer, alignment->ids.items, alignment->ids.count,
                                 &alignment->other, &alignment->common, error));
    TRF_TRY(trf_alignment_fill_draft(alignment, error));
    TRF_TRY(confirm_drafts(party, peer));
    trf_channel_unhide(party->channel, peer);
    return TRF_OK;
}

static trf_status act_as_owner(trf_party *party, trf_parties owners, trf_alignment *alignment,
                               const char *path) {
    int peer = __builtin_ctz(owners & ~TRF_PARTY(party->number));
    trf_draft_abandon(&alignment->draft);
    trf_status status =
        path ? intersect_and_draft(party, peer, alignment, path)
             : trf_intersect(party->channel, peer, alignment->ids.items, alignment->ids.count,
                             &alignment->other, &alignment->common, &party->error);
    if (status != TRF_OK) {
        alignment->other = alignment->common = 0;
        trf_draft_abandon(&alignment->draft);
    }
    return status;
}

/* Owners that differ in `step` fail at their first message. */
static trf_status align(trf_party *party, trf_parties owners, trf_alignment *alignment,
                        const char *path, const char *step) {
    trf_error *error = trf_party_call(party);
    if (party->plain || owners > TRF_PUBLIC || __builtin_popcount(owners) != 2)
        return trf_fail(error, TRF_ERROR_INPUT, "aligning takes two owners among three parties");
    if (trf_party_is(party, owners) != (alignment != NULL))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "the two owners give their ids, and the third party none");
    TRF_TRY(trf_party_agree(party, "the owners of the ids", &owners, sizeof owners));
    TRF_TRY(trf_party_begin(party, trf_fingerprint(0, step, strlen(step))));
    return trf_party_end(party, alignment ? act_as_owner(party, owners, alignment, path) : TRF_OK);
}

trf_status trf_align(trf_party *party, trf_parties owners, trf_alignment *alignment) {
    return align(party, owners, alignment, NULL, "align");
}

trf_status trf_align_to_draft(trf_party *party, trf_parties owners, trf_alignment *alignment,
                              const char *path) {
    if (alignment && !path)
        return trf_fail(trf_party_call(party), TRF_ERROR_INPUT, "an owner must name its output");
    return align(party, owners, alignment, path, "align to draft");
}
