#include "net/walk.h"

#include <string.h>

trf_piece_walk trf_walk_start(const trf_piece *pieces, size_t count, int peer) {
    trf_piece_walk walk = {.peer = peer, .piece = pieces};
    for (size_t i = 0; i < count; i++)
        walk.left += pieces[i].peer == peer ? pieces[i].bytes : 0;
    return walk;
}

size_t trf_walk_next(trf_piece_walk *walk, uint8_t **data) {
    if (!walk->left)
        return 0;
    while (walk->piece->peer != walk->peer || walk->offset == walk->piece->bytes) {
        walk->piece++;
        walk->offset = 0;
    }
    size_t in_piece = walk->piece->bytes - walk->offset;
    size_t bytes = in_piece < walk->left ? in_piece : walk->left;
    *data = (uint8_t *)walk->piece->data + walk->offset;
    walk->offset += bytes;
    walk->left -= bytes;
    return bytes;
}

trf_piece_walk trf_walk_split(trf_piece_walk *walk, size_t limit) {
    trf_piece_walk part = *walk;
    if (limit >= walk->left) {
        walk->left = 0;
        return part;
    }
    size_t after = walk->left - limit;
    part.left = walk->left = limit;
    for (uint8_t *skipped; trf_walk_next(walk, &skipped);)
        continue;
    walk->left = after;
    return part;
}

size_t trf_walk_fill(trf_piece_walk *walk, const uint8_t *from, size_t limit) {
    trf_piece_walk part = trf_walk_split(walk, limit);
    size_t filled = 0;
    uint8_t *data = NULL;
    for (size_t bytes; (bytes = trf_walk_next(&part, &data)); filled += bytes)
        memcpy(data, from + filled, bytes);
    return filled;
}
