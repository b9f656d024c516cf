/* A set of formats: its entries, in order and by key. */
#include "graph/formats.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

typedef struct listed {
    trf_format_entry entry; /* first, so that the tree can compare one with a bare key */
    size_t index;
} listed;

struct trf_formats {
    trf_arena arena;
    TRF_LIST(listed *) entries;
    void *by_key; /* a search tree of the same */
    const char *label;
};

int trf_format_key_compare(const trf_format_entry *a, const trf_format_entry *b) {
    if (a->name && b->name)
        return strcmp(a->name, b->name);
    if (a->name || b->name)
        return a->name ? -1 : 1;
    int order = strcmp(a->layer, b->layer);
    if (!order)
        order = strcmp(a->op, b->op);
    return order ? order : (a->ordinal > b->ordinal) - (a->ordinal < b->ordinal);
}

static int compare_keys(const void *a, const void *b) {
    return trf_format_key_compare(a, b);
}

static bool is_exponent(int bits) {
    return bits >= -TRF_MAX_FORMAT_BITS && bits <= TRF_MAX_FORMAT_BITS;
}

bool trf_format_allowed(int frac, int range) {
    return is_exponent(frac) && is_exponent(range) && frac + range >= 1 &&
           frac + range <= TRF_MAX_FORMAT_BITS;
}

trf_formats *trf_formats_new(trf_error *error) {
    trf_formats *formats = calloc(1, sizeof *formats);
    if (formats)
        formats->label = "";
    else
        (void)trf_fail_memory(error);
    return formats;
}

static void leave_to_arena(void *entry) {
    (void)entry;
}

void trf_formats_free(trf_formats *formats) {
    if (!formats)
        return;
    tdestroy(formats->by_key, leave_to_arena);
    trf_arena_free(&formats->arena);
    free(formats->entries.items);
    free(formats);
}

/* Escaping must leave the text as it is, so that it is safe to show and to write as JSON. */
static trf_status copy_text(trf_formats *formats, const char **text, trf_error *error) {
    if (!*text)
        return TRF_OK;
    size_t room = strlen(*text) + 1;
    formats->arena.error = error;
    char *copy = trf_arena_alloc(&formats->arena, room, 1);
    if (!copy)
        return TRF_ERROR_MEMORY;
    trf_escape(copy, room, *text, TRF_ESCAPE_MESSAGE);
    if (strcmp(copy, *text) != 0)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "'%.200s' has a character that must be written out as it is shown here",
                        *text);
    *text = copy;
    return TRF_OK;
}

static trf_status check_entry(const trf_formats *formats, const trf_format_entry *entry,
                              trf_error *error) {
    bool is_source = entry->name && *entry->name && !entry->layer && !entry->op && !entry->ordinal;
    bool is_result = !entry->name && entry->layer && entry->op && *entry->op && entry->ordinal >= 0;
    if (!is_source && !is_result)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "a format needs either a name, or a layer, an op and an ordinal of 0 or "
                        "more");
    const char *shown = is_source ? entry->name : entry->layer;
    if (!trf_format_allowed(entry->frac, entry->range))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "'%.200s' cannot have a range of 2^%d in steps of 2^%lld: each exponent "
                        "must be from -%d to %d, and the range's 1 to %d above the step's",
                        shown, entry->range, -(long long)entry->frac, TRF_MAX_FORMAT_BITS,
                        TRF_MAX_FORMAT_BITS, TRF_MAX_FORMAT_BITS);
    if (trf_formats_find(formats, entry, &(size_t){0}))
        return trf_fail(error, TRF_ERROR_INPUT, "'%.200s' has two formats for one tensor", shown);
    return TRF_OK;
}

trf_status trf_formats_add(trf_formats *formats, const trf_format_entry *entry, trf_error *error) {
    if (!formats || !entry)
        return trf_fail(error, TRF_ERROR_INPUT, "adding a format needs formats and an entry");
    TRF_TRY(check_entry(formats, entry, error));
    listed made = {*entry, formats->entries.count};
    TRF_TRY(copy_text(formats, &made.entry.name, error));
    TRF_TRY(copy_text(formats, &made.entry.layer, error));
    TRF_TRY(copy_text(formats, &made.entry.op, error));
    listed *kept = trf_arena_copy(&formats->arena, &made, 1, sizeof made);
    if (!kept || !TRF_PUSH(error, formats->entries, kept))
        return TRF_ERROR_MEMORY;
    if (tsearch(kept, &formats->by_key, compare_keys))
        return TRF_OK;
    formats->entries.count--;
    return trf_fail_memory(error);
}

bool trf_formats_find(const trf_formats *formats, const trf_format_entry *key, size_t *index) {
    listed *const *found = formats ? tfind(key, &formats->by_key, compare_keys) : NULL;
    if (found)
        *index = (*found)->index;
    return found != NULL;
}

const trf_format_entry *trf_formats_entry(const trf_formats *formats, size_t index) {
    return formats && index < formats->entries.count ? &formats->entries.items[index]->entry : NULL;
}

const char *trf_formats_label(const trf_formats *formats) {
    return formats ? formats->label : "";
}

trf_status trf_formats_set_label(trf_formats *formats, const char *label, trf_error *error) {
    if (!formats || !label)
        return trf_fail(error, TRF_ERROR_INPUT, "setting a label needs formats and a text");
    TRF_TRY(copy_text(formats, &label, error));
    formats->label = label;
    return TRF_OK;
}
