/* Finding the tensors that formats name.
 *
 * Ordinals count all of a layer's tensors in the order of their building, needed or not. So a key
 * does not depend on the outputs, on the shapes, or on what an owner computes for itself. */
#include <stdlib.h>
#include <string.h>

#include "graph/formats.h"

static char *escaped(trf_arena *arena, const char *text) {
    size_t room = TRF_ESCAPE_GROWTH * strlen(text) + 1;
    char *copy = trf_arena_alloc(arena, room, 1);
    if (copy)
        trf_escape(copy, room, text, TRF_ESCAPE_NAME);
    return copy;
}

/* The parts NAME#1, NAME#2 and so on of an input go by NAME. */
static const char *name_of(trf_arena *arena, const trf_source *source) {
    char *name = escaped(arena, source->name);
    char *mark = name && !source->once ? strrchr(name, '#') : NULL;
    if (mark && mark > name && mark[1] && !mark[1 + strspn(mark + 1, "0123456789")])
        *mark = '\0';
    return name;
}

/* Until the ordinals are counted, a key holds its tensor's id in their place. */
static trf_format_entry *start_key(trf_arena *arena, const trf_tensor *x, const char *layer) {
    if (x->kind != TRF_REAL || x->op->flags & (TRF_LAYOUT | TRF_EXACT))
        return NULL;
    trf_format_entry key = {.layer = layer, .op = x->op->name, .ordinal = x->id};
    if (x->source)
        key = (trf_format_entry){.name = name_of(arena, x->source)};
    return trf_arena_copy(arena, &key, 1, sizeof key);
}

static int compare_pointed(const void *a, const void *b) {
    return trf_format_key_compare(*(trf_format_entry *const *)a, *(trf_format_entry *const *)b);
}

static void count_ordinals(trf_format_entry **keys, size_t count) {
    qsort(keys, count, sizeof *keys, compare_pointed);
    for (size_t i = 0; i < count; i++) {
        bool follows = i > 0 && strcmp(keys[i]->layer, keys[i - 1]->layer) == 0 &&
                       strcmp(keys[i]->op, keys[i - 1]->op) == 0;
        keys[i]->ordinal = follows ? keys[i - 1]->ordinal + 1 : 0;
    }
}

trf_format_entry **trf_format_keys(const trf_graph *graph, trf_arena *arena) {
    size_t count = graph->tensors.count, result_count = 0;
    trf_format_entry **keys = trf_arena_alloc(arena, count, sizeof *keys);
    trf_format_entry **results = trf_arena_alloc(arena, count, sizeof *results);
    const char **layers = trf_arena_alloc(arena, graph->layers.count, sizeof *layers);
    if (!keys || !results || !layers)
        return NULL;
    for (size_t i = 0; i < graph->layers.count; i++)
        layers[i] = escaped(arena, graph->layers.items[i]);
    for (size_t i = 0; i < count; i++) {
        const trf_tensor *x = graph->tensors.items[i];
        trf_format_entry *key = start_key(arena, x, layers[x->layer]);
        if (key && !x->source)
            results[result_count++] = key;
        keys[i] = x->values ? NULL : key;
    }
    if (arena->error->status)
        return NULL;
    count_ordinals(results, result_count);
    return keys;
}

static void give_format(trf_tensor *x, const trf_format_entry *entry) {
    x->calibrated.given = entry != NULL;
    x->calibrated.frac = entry ? entry->frac : 0;
    x->calibrated.range = entry ? entry->range : 0;
    /* An owner computes a composite op's expansion, and the parties the op. Both have one value. */
    if (!entry && x->expansion)
        x->calibrated = x->expansion->calibrated;
}

size_t trf_graph_use_formats(trf_graph *graph, const trf_formats *formats) {
    if (trf_graph_error(graph)->status)
        return 0;
    size_t entries = 0, matched = 0;
    while (trf_formats_entry(formats, entries))
        entries++;
    trf_arena arena = {.error = &graph->error};
    trf_format_entry **keys = trf_format_keys(graph, &arena);
    bool *used = trf_arena_alloc(&arena, entries, sizeof *used);
    for (size_t i = 0, index; keys && used && i < graph->tensors.count; i++) {
        bool found = keys[i] && trf_formats_find(formats, keys[i], &index);
        give_format(graph->tensors.items[i], found ? trf_formats_entry(formats, index) : NULL);
        if (found && !used[index]) {
            used[index] = true;
            matched++;
        }
    }
    trf_arena_free(&arena);
    return matched;
}
