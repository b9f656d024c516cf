/* From the sizes of tensors to their formats.
 *
 * One step cannot serve a tensor whose columns differ hugely in size, as a raw table's do. Such an
 * "uneven" tensor keeps the default format, and so do the ops that read it and the weights of all
 * of those. Inside a network a tiny column is mostly a dead unit, which does no harm. So at first
 * only the model's two "ends" count: what elementwise and layout ops alone tie to its inputs or to
 * its outputs. */
#include <limits.h>
#include <math.h>
#include <search.h>
#include <string.h>

#include "base/error.h"
#include "runtime/calibrate.h"

/* A tensor is uneven if a column that is not zero stays this many bits below its root mean square.
 */
enum { UNEVEN_BITS = 8 };

/* By tensor. */
typedef struct marks {
    bool near_input, near_output, uneven;
    bool left_out; /* it gets no entry */
    int frac;      /* the fraction bits that it gets */
    int wanted;    /* the most that a reader has use for */
} marks;

static double root_mean_square(const trf_sizes *sizes) {
    return sqrt(sizes->squares / sizes->count);
}

static int operand_count(const trf_tensor *x) {
    return trf_inputs_that_matter(x, TRF_TO_LOWER);
}

static bool keeps_columns(const trf_tensor *x) {
    return x->op->each || x->op->flags & TRF_LAYOUT;
}

static void mark_ends(const trf_calibrator *k, marks *all) {
    for (size_t at = 0; at < k->order.count; at++) {
        const trf_tensor *x = k->order.items[at];
        bool near = k->varies[x->id] && (x->source || keeps_columns(x));
        for (int i = 0; i < operand_count(x); i++) {
            int32_t operand = trf_lowered_input(x, i)->id;
            near &= all[operand].near_input || !k->varies[operand];
        }
        all[x->id].near_input = near;
    }
    for (size_t i = 0; i < k->watched.count; i++)
        all[k->watched.items[i].tensor->id].near_output = true;
    for (size_t at = k->order.count; at-- > 0;) {
        const trf_tensor *x = k->order.items[at];
        for (int i = 0; all[x->id].near_output && keeps_columns(x) && i < operand_count(x); i++)
            all[trf_lowered_input(x, i)->id].near_output = true;
    }
}

static bool has_tiny_column(const trf_sizes *sizes) {
    double tiny = sizes->columns ? ldexp(root_mean_square(sizes), -UNEVEN_BITS) : 0;
    for (int64_t i = 0; i < sizes->columns; i++)
        if (sizes->column_largest[i] > 0 && sizes->column_largest[i] < tiny)
            return true;
    return false;
}

static void mark_uneven(const trf_calibrator *k, bool wary, marks *all) {
    for (size_t at = 0; at < k->order.count; at++) {
        const trf_tensor *x = k->order.items[at];
        marks *own = &all[x->id];
        bool reads_uneven = false;
        for (int i = 0; i < operand_count(x); i++)
            reads_uneven |= all[trf_lowered_input(x, i)->id].uneven;
        bool counts = wary || own->near_input || own->near_output || reads_uneven;
        own->uneven = (counts && has_tiny_column(trf_sizes_of(k, x))) ||
                      (reads_uneven && x->op->flags & TRF_LAYOUT);
        own->left_out = own->uneven || reads_uneven;
    }
    for (size_t at = k->order.count; at-- > 0;) {
        const trf_tensor *x = k->order.items[at];
        for (int i = 0; all[x->id].left_out && i < operand_count(x); i++) {
            int32_t operand = trf_lowered_input(x, i)->id;
            all[operand].left_out |= !k->varies[operand];
        }
    }
}

static bool is_sum(const trf_tensor *x) {
    return !strcmp(x->op->name, "add") || !strcmp(x->op->name, "sub");
}

/* A step follows a tensor's typical size. But a value that is only added to larger ones, as a
 * row's mean is, has no use for a finer step than theirs. */
static void choose_steps(const trf_calibrator *k, trf_format_choice choice, marks *all) {
    for (size_t at = 0; at < k->order.count; at++)
        all[k->order.items[at]->id].wanted = INT_MIN;
    for (size_t i = 0; i < k->watched.count; i++)
        all[k->watched.items[i].tensor->id].wanted = INT_MAX;
    for (size_t at = k->order.count; at-- > 0;) {
        const trf_tensor *x = k->order.items[at];
        marks *own = &all[x->id];
        double typical = root_mean_square(trf_sizes_of(k, x));
        bool sized = isnormal(typical), varies = k->varies[x->id];
        if (sized)
            own->frac = (varies ? choice.bits : choice.weight_bits) - (int)lround(log2(typical));
        if (varies && own->wanted < own->frac && own->wanted > INT_MIN)
            own->frac = own->wanted;
        int passed_on = sized && !own->left_out && is_sum(x) ? own->frac : INT_MAX;
        for (int i = 0; i < operand_count(x); i++) {
            marks *operand = &all[trf_lowered_input(x, i)->id];
            operand->wanted = passed_on > operand->wanted ? passed_on : operand->wanted;
        }
    }
}

/* One key's format, which must serve all of the tensors that have the key. */
typedef struct candidate {
    trf_format_entry entry; /* first, so that the tree can compare it */
    bool has_format, left_out;
} candidate;

/* Zeros say nothing of the values that other data would bring, so they give no format. */
static void widen_for(const trf_calibrator *k, const trf_tensor *x, int frac, candidate *c) {
    const trf_sizes *sizes = trf_sizes_of(k, x);
    double typical = root_mean_square(sizes);
    c->left_out |= sizes->unbounded || !isfinite(typical);
    if (c->left_out || typical == 0)
        return;
    int range = ilogb(sizes->largest * (k->varies[x->id] ? k->options.headroom : 1)) + 1;
    if (frac + range < 1)
        frac = 1 - range;
    if (!c->has_format || range > c->entry.range)
        c->entry.range = range;
    if (!c->has_format || frac > c->entry.frac)
        c->entry.frac = frac;
    c->has_format = true;
}

static int compare_keys(const void *a, const void *b) {
    return trf_format_key_compare(a, b);
}

static void leave_to_arena(void *item) {
    (void)item;
}

/* Lists each key once, in the lowering's order, and returns how many there are. */
static size_t list_candidates(trf_calibrator *k, const marks *all, candidate *list) {
    void *by_key = NULL;
    size_t count = 0;
    for (size_t at = 0; at < k->order.count; at++) {
        const trf_tensor *x = k->order.items[at];
        if (!k->keys[x->id])
            continue;
        list[count] = (candidate){.entry = *k->keys[x->id]};
        candidate **found = tsearch(&list[count], &by_key, compare_keys);
        if (!found) {
            (void)trf_fail_memory(&k->error);
            break;
        }
        count += *found == &list[count];
        (*found)->left_out |= all[x->id].left_out;
        widen_for(k, x, all[x->id].frac, *found);
    }
    tdestroy(by_key, leave_to_arena);
    return count;
}

static trf_status add_entries(trf_calibrator *k, trf_format_choice choice, trf_arena *arena,
                              trf_formats *formats, size_t *tensors) {
    marks *all = trf_arena_alloc(arena, k->plan->graph->tensors.count, sizeof *all);
    candidate *list = trf_arena_alloc(arena, k->order.count, sizeof *list);
    if (!all || !list)
        return TRF_ERROR_MEMORY;
    mark_ends(k, all);
    mark_uneven(k, choice.wary, all);
    choose_steps(k, choice, all);
    *tensors = list_candidates(k, all, list);
    for (size_t i = 0; i < *tensors; i++) {
        trf_format_entry *entry = &list[i].entry;
        if (entry->frac + entry->range > TRF_WIDEST_CALIBRATED)
            entry->frac = TRF_WIDEST_CALIBRATED - entry->range;
        if (list[i].has_format && !list[i].left_out &&
            trf_format_allowed(entry->frac, entry->range))
            TRF_TRY(trf_formats_add(formats, entry, &k->error));
    }
    return k->error.status;
}

trf_formats *trf_calibrator_choose(trf_calibrator *k, trf_format_choice choice, size_t *tensors) {
    trf_arena arena = {.error = &k->error};
    trf_formats *formats = trf_formats_new(&k->error);
    if (formats && add_entries(k, choice, &arena, formats, tensors)) {
        trf_formats_free(formats);
        formats = NULL;
    }
    trf_arena_free(&arena);
    return formats;
}
