/* How formats name the tensors of a graph. */
#ifndef TRF_GRAPH_FORMATS_H
#define TRF_GRAPH_FORMATS_H

#include "graph/node.h"
#include "trefoil/formats.h"

/* An entry's key is its name, or its layer, op and ordinal. This orders keys as strcmp does. */
int trf_format_key_compare(const trf_format_entry *a, const trf_format_entry *b);

/* By tensor: an entry with only its key filled in, or NULL if the tensor takes no format. Several
 * sources may share a key. It returns NULL if the arena fails. */
trf_format_entry **trf_format_keys(const trf_graph *graph, trf_arena *arena);

/* Whether an entry may have this step and range. */
bool trf_format_allowed(int frac, int range);

/* The position of the entry that has this key. False if there is none. */
bool trf_formats_find(const trf_formats *formats, const trf_format_entry *key, size_t *index);

#endif
