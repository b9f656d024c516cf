/* With H a hash to the group and a, b secret scalars that are new each time, the parties swap
 * a H(x) and b H(y) for their shuffled ids, and each returns a short hash of ab H(.) for what it
 * got. Each then has the tags of both sets, and knows the ids behind its own alone. Under
 * decisional Diffie-Hellman, the points and tags of the other's remaining ids look random. */
#include "formats/intersection.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/error.h"
#include "trefoil/align.h"

/* Ids a round: a fraction of a second of work, after which a peer's failure is noticed. */
enum { BLOCK = 2048, POINT = crypto_core_ristretto255_BYTES };

/* An id costs a point and a tag. Twice that is ample for the frames' charges. */
_Static_assert(2 * (POINT + sizeof(trf_id_tag)) * TRF_MAX_IDS <= TRF_HIDDEN_FLOW,
               "the largest sets must fit a hidden link");

typedef struct session {
    trf_channel *channel;
    int peer;
    trf_error *error;
    uint8_t scalar[crypto_core_ristretto255_SCALARBYTES];
    TRF_LIST(trf_id_tag) other_tags;
    uint8_t own_points[BLOCK][POINT], other_points[BLOCK][POINT];
    trf_id_tag own_tags[BLOCK];
} session;

static void swap(trf_id *a, trf_id *b) {
    trf_id kept = *a;
    *a = *b;
    *b = kept;
}

/* Unshuffled, the place of a common id in the list would say something of its neighbours. */
static void shuffle(trf_id *ids, size_t count) {
    for (size_t i = count; i > 1; i--)
        swap(&ids[i - 1], &ids[randombytes_uniform((uint32_t)i)]);
}

static trf_status blind_own(session *s, const trf_id *ids, size_t count) {
    static const uint8_t domain[] = "trefoil align 1: id to group";
    for (size_t i = 0; i < count; i++) {
        uint8_t wide[crypto_core_ristretto255_HASHBYTES], point[POINT];
        crypto_generichash(wide, sizeof wide, ids[i].hash, sizeof ids[i].hash, domain,
                           sizeof domain - 1);
        crypto_core_ristretto255_from_hash(point, wide);
        if (crypto_scalarmult_ristretto255(s->own_points[i], s->scalar, point))
            return trf_fail(s->error, TRF_ERROR_INTERNAL, "an id hashes to the group's identity");
    }
    return TRF_OK;
}

static trf_status tag_other(session *s, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint8_t point[POINT];
        if (crypto_scalarmult_ristretto255(point, s->scalar, s->other_points[i]))
            return trf_fail(s->error, TRF_ERROR_PEER,
                            "party %d sent an id that is not in the group", s->peer);
        trf_id_tag tag;
        crypto_generichash(tag.bytes, sizeof tag.bytes, point, sizeof point, NULL, 0);
        if (!TRF_PUSH(s->error, s->other_tags, tag))
            return TRF_ERROR_MEMORY;
    }
    return TRF_OK;
}

static trf_status trade(session *s, void *out, size_t out_bytes, void *in, size_t in_bytes) {
    trf_piece send = {s->peer, out, out_bytes}, receive = {s->peer, in, in_bytes};
    return trf_channel_exchange(s->channel, &send, out_bytes > 0, &receive, in_bytes > 0, false,
                                s->error);
}

static size_t block_at(size_t first, size_t count) {
    return first >= count ? 0 : count - first < BLOCK ? count - first : BLOCK;
}

/* A block's tags go back with the next block's points, so that both parties always have work. */
static trf_status tag_all(session *s, trf_id *ids, size_t count, size_t other) {
    size_t own_due = 0, other_due = 0;
    for (size_t first = 0; first == 0 || own_due || other_due; first += BLOCK) {
        size_t own = block_at(first, count), others = block_at(first, other);
        TRF_TRY(blind_own(s, own ? ids + first : NULL, own));
        TRF_TRY(tag_other(s, other_due));
        trf_id_tag *tags = other_due ? s->other_tags.items + first - BLOCK : NULL;
        TRF_TRY(trade(s, tags, other_due * sizeof *tags, s->own_tags, own_due * sizeof *tags));
        TRF_TRY(trade(s, s->own_points, own * POINT, s->other_points, others * POINT));
        for (size_t i = 0; i < own_due; i++)
            ids[first - BLOCK + i].tag = s->own_tags[i];
        own_due = own;
        other_due = others;
    }
    return TRF_OK;
}

static int compare_tags(const void *a, const void *b) {
    return memcmp(a, b, sizeof(trf_id_tag));
}

static int compare_ids(const void *a, const void *b) {
    return compare_tags(&((const trf_id *)a)->tag, &((const trf_id *)b)->tag);
}

static trf_status intersect(session *s, trf_id *ids, size_t count, size_t *other, size_t *common) {
    TRF_TRY(trade(s, &count, sizeof count, other, sizeof *other));
    if (*other < 1 || *other > TRF_MAX_IDS)
        return trf_fail(s->error, TRF_ERROR_PEER, "party %d has %zu ids; the limits are 1 and %d",
                        s->peer, *other, TRF_MAX_IDS);
    crypto_core_ristretto255_scalar_random(s->scalar);
    shuffle(ids, count);
    TRF_TRY(tag_all(s, ids, count, *other));
    /* Sorting only the common ids would take a time that tells how many they are. */
    qsort(ids, count, sizeof *ids, compare_ids);
    qsort(s->other_tags.items, *other, sizeof(trf_id_tag), compare_tags);
    *common = 0;
    for (size_t i = 0; i < count; i++)
        if (bsearch(&ids[i].tag, s->other_tags.items, *other, sizeof(trf_id_tag), compare_tags))
            swap(&ids[(*common)++], &ids[i]);
    return TRF_OK;
}

trf_status trf_intersect_hidden(trf_channel *channel, int peer, trf_id *ids, size_t count,
                                size_t *other, size_t *common, trf_error *error) {
    session *s = calloc(1, sizeof *s);
    if (!s)
        return trf_fail_memory(error);
    s->channel = channel;
    s->peer = peer;
    s->error = error;
    trf_status status = intersect(s, ids, count, other, common);
    free(s->other_tags.items);
    trf_free_secret(s, sizeof *s);
    return status;
}

trf_status trf_intersect(trf_channel *channel, int peer, trf_id *ids, size_t count, size_t *other,
                         size_t *common, trf_error *error) {
    trf_channel_hide(channel, peer);
    TRF_TRY(trf_intersect_hidden(channel, peer, ids, count, other, common, error));
    trf_channel_unhide(channel, peer);
    return TRF_OK;
}
