/* What splitting, joining and the PaddleFL conversions need of share files beyond the public API.
 */
#ifndef TRF_FORMATS_SHARE_FILE_H
#define TRF_FORMATS_SHARE_FILE_H

#include "trefoil/shares.h"

/* Elements handled at a time. */
#define TRF_SHARE_BLOCK 1024

static inline size_t trf_share_step(size_t left) {
    return left < TRF_SHARE_BLOCK ? left : TRF_SHARE_BLOCK;
}

/* A block of values as s0, s1 and s2. Party i holds words[i] and words[(i + 1) % 3]. */
typedef struct trf_share_block {
    uint64_t words[3][TRF_SHARE_BLOCK];
} trf_share_block;

/* One party's part of a block. */
typedef struct trf_share_held {
    uint64_t first[TRF_SHARE_BLOCK], second[TRF_SHARE_BLOCK];
} trf_share_held;

static inline int64_t trf_share_block_value(const trf_share_block *block, size_t i) {
    return (int64_t)(block->words[0][i] + block->words[1][i] + block->words[2][i]);
}

/* Adds a party's words to a block that has those of the parties `known`. Returns -1, or one of them
 * that holds a word too and disagrees. */
int trf_share_block_merge(trf_share_block *block, trf_parties known, int party,
                          const trf_share_held *held, size_t count);

/* Makes the first `count` of words[2] a sum of three, any two of which are uniform. */
void trf_share_block_split(trf_share_block *block, size_t count);

const char *trf_share_reader_path(const trf_share_reader *reader);

/* Fails unless the readers hold different parties' files of one sharing, and if they show that its
 * overflow bit is set. Gives the tensor. */
trf_status trf_share_readers_match(trf_share_reader *const *readers, size_t count, const char *name,
                                   const trf_shared_tensor **tensor, trf_error *error);

/* Reads each matching reader's two words into its places, and fails where they disagree. */
trf_status trf_share_readers_read(trf_share_reader *const *readers, size_t reader_count,
                                  const char *name, int64_t start, size_t count,
                                  trf_share_block *block, trf_error *error);

/* The files NAME.i of some parties, written together. Start as {0} and close whatever happens. */
typedef struct trf_share_writers {
    trf_share_writer *of[3];
} trf_share_writers;

trf_status trf_share_writers_open(trf_share_writers *writers, const char *name,
                                  const trf_sharing *sharing, const trf_cluster *cluster,
                                  trf_parties parties, trf_error *error);
trf_status trf_share_writers_write(trf_share_writers *writers, const trf_share_block *block,
                                   size_t count, trf_error *error);
trf_status trf_share_writers_commit(trf_share_writers *writers, trf_error *error);
void trf_share_writers_close(trf_share_writers *writers);

#endif
