/* Putting the files of a sharing together again. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "formats/share_file.h"

static trf_status refuse_pair(const trf_share_reader *a, const trf_share_reader *b,
                              const char *problem, trf_error *error) {
    return trf_fail(error, TRF_ERROR_INPUT, "%s and %s %s", trf_share_reader_path(a),
                    trf_share_reader_path(b), problem);
}

#define DISAGREE "disagree on shares that both should hold, so they do not belong together"

/* Two parties' files hold all three words of the bit. */
static trf_status check_overflow(trf_share_reader *const *readers, size_t count, trf_error *error) {
    uint64_t words[3] = {0}, held[2];
    trf_parties known = 0; /* a bit for each word */
    bool guarded = trf_share_reader_overflow(readers[0], NULL, NULL), agree = true;
    for (size_t i = 0; i < count; i++) {
        agree &= trf_share_reader_overflow(readers[i], &held[0], &held[1]) == guarded;
        for (int k = 0; k < 2; k++) {
            int word = (trf_share_reader_party(readers[i]) + k) % 3;
            agree &= !(known & TRF_PARTY(word)) || words[word] == held[k];
            words[word] = held[k];
            known |= TRF_PARTY(word);
        }
    }
    bool overflowed = count > 1 && words[0] + words[1] + words[2] != 0;
    explicit_bzero(words, sizeof words);
    explicit_bzero(held, sizeof held);
    if (!agree)
        return refuse_pair(readers[0], readers[count - 1], DISAGREE, error);
    if (!overflowed)
        return TRF_OK;
    return trf_fail(
        error, TRF_ERROR_RANGE,
        "%s is not a result: a value left its range in the job that wrote it, or in one "
        "whose sharing that job read. On like data, trefoil check or plaintext mode "
        "will say which. If the job had --formats, calibrate again with more --headroom",
        trf_share_reader_path(readers[0]));
}

trf_status trf_share_readers_match(trf_share_reader *const *readers, size_t count, const char *name,
                                   const trf_shared_tensor **tensor, trf_error *error) {
    if (count < 1 || count > 3)
        return trf_fail(error, TRF_ERROR_INPUT, "a sharing has three files, not %zu", count);
    for (size_t i = 1; i < count; i++) {
        const trf_sharing *a = trf_share_reader_sharing(readers[0]);
        if (memcmp(a->id, trf_share_reader_sharing(readers[i])->id, sizeof a->id) != 0)
            return refuse_pair(readers[0], readers[i], "come from different sharings", error);
        for (size_t j = 0; j < i; j++)
            if (trf_share_reader_party(readers[i]) == trf_share_reader_party(readers[j]))
                return refuse_pair(readers[j], readers[i], "hold the same party's shares", error);
    }
    const trf_shared_tensor *a = *tensor = trf_share_reader_find(readers[0], name, error);
    if (!a)
        return TRF_ERROR_INPUT;
    for (size_t i = 1; i < count; i++) {
        const trf_shared_tensor *b = trf_share_reader_find(readers[i], a->name, error);
        if (!b || !trf_shape_equal(a->shape, b->shape) || a->kind != b->kind ||
            a->fraction_bits != b->fraction_bits)
            return refuse_pair(readers[0], readers[i], "describe their tensors differently", error);
    }
    return check_overflow(readers, count, error);
}

int trf_share_block_merge(trf_share_block *block, trf_parties known, int party,
                          const trf_share_held *held, size_t count) {
    int next = (party + 1) % 3, previous = (party + 2) % 3;
    size_t bytes = count * sizeof(uint64_t);
    if (known & TRF_PARTY(previous) && memcmp(block->words[party], held->first, bytes) != 0)
        return previous;
    if (known & TRF_PARTY(next) && memcmp(block->words[next], held->second, bytes) != 0)
        return next;
    memcpy(block->words[party], held->first, bytes);
    memcpy(block->words[next], held->second, bytes);
    return -1;
}

trf_status trf_share_readers_read(trf_share_reader *const *readers, size_t reader_count,
                                  const char *name, int64_t start, size_t count,
                                  trf_share_block *block, trf_error *error) {
    const trf_share_reader *of[3] = {NULL};
    trf_parties known = 0;
    trf_share_held held;
    trf_status status = TRF_OK;
    for (size_t i = 0; status == TRF_OK && i < reader_count; i++) {
        int party = trf_share_reader_party(readers[i]);
        status =
            trf_share_reader_read(readers[i], name, start, count, held.first, held.second, error);
        int other =
            status == TRF_OK ? trf_share_block_merge(block, known, party, &held, count) : -1;
        if (other >= 0)
            status = refuse_pair(of[other], readers[i], DISAGREE, error);
        of[party] = readers[i];
        known |= TRF_PARTY(party);
    }
    explicit_bzero(held.first, count * sizeof *held.first);
    explicit_bzero(held.second, count * sizeof *held.second);
    return status;
}

trf_status trf_shares_join(trf_share_reader *const *readers, size_t reader_count, const char *name,
                           int64_t start, size_t count, double *values, trf_error *error) {
    if (reader_count < 2)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "putting shares together takes the files of two parties, or of all three");
    const trf_shared_tensor *tensor;
    TRF_TRY(trf_share_readers_match(readers, reader_count, name, &tensor, error));
    double unit = ldexp(1, -tensor->fraction_bits);
    trf_share_block block = {0};
    trf_status status = TRF_OK;
    for (size_t done = 0; status == TRF_OK && done < count; done += TRF_SHARE_BLOCK) {
        size_t step = trf_share_step(count - done);
        status = trf_share_readers_read(readers, reader_count, tensor->name, start + (int64_t)done,
                                        step, &block, error);
        for (size_t i = 0; status == TRF_OK && i < step; i++)
            values[done + i] = unit * (double)trf_share_block_value(&block, i);
    }
    explicit_bzero(&block, sizeof block);
    return status;
}
