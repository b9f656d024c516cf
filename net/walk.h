/* A position in those of an exchange's pieces that belong to one peer. A copy walks on by itself.
 */
#ifndef TRF_NET_WALK_H
#define TRF_NET_WALK_H

#include "net/channel.h"

typedef struct trf_piece_walk {
    int peer;
    const trf_piece *piece;
    size_t offset; /* in that piece */
    size_t left;   /* bytes to the walk's end */
} trf_piece_walk;

trf_piece_walk trf_walk_start(const trf_piece *pieces, size_t count, int peer);

/* Steps over bytes that lie together, and returns how many; 0 at the end. */
size_t trf_walk_next(trf_piece_walk *walk, uint8_t **data);

/* Steps over at most `limit` bytes, and returns a walk of just those. */
trf_piece_walk trf_walk_split(trf_piece_walk *walk, size_t limit);

/* Copies at most `limit` bytes into the pieces, and returns how many. */
size_t trf_walk_fill(trf_piece_walk *walk, const uint8_t *from, size_t limit);

#endif
