#include "support/kernel_cases.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/kernel_reference.h"
#include "support/testing.h"

enum { MAX_PARTS = 4 };

/* A case is built three times from its seed: to measure its memory, and on each side. */
typedef struct sample {
    uint64_t state, *base;
    int64_t used;
    bool large;
    trf_kernel kernel;
    trf_instruction instructions[TRF_MAX_CHAIN];
    trf_view views[TRF_MAX_CHAIN];
    struct trf_scatter_part parts[MAX_PARTS];
    trf_contraction contraction;
    uint8_t positions[64];
} sample;

static int64_t below(sample *s, int64_t limit) {
    return (int64_t)(test_word(&s->state) % (uint64_t)limit);
}

static bool one_in(sample *s, int64_t odds) {
    return !below(s, odds);
}

/* From 1 to `limit`, with every order of magnitude likely, and round numbers too. */
static int64_t some_size(sample *s, int64_t limit) {
    int64_t size =
        1 + below(s, 1 + ((limit - 1) >> below(s, 64 - __builtin_clzll((uint64_t)limit))));
    return size > 8 && one_in(s, 3) ? size & -(int64_t)(size > 64 ? 64 : 8) : size;
}

static int64_t some_count(sample *s, int64_t small, int64_t large) {
    return s->large ? large - below(s, large / 2) : some_size(s, small);
}

static uint64_t *array(sample *s, int64_t words) {
    int64_t start = s->used + below(s, 9);
    s->used = start + words;
    return s->base ? s->base + start : NULL;
}

/* Strides that suit `sizes`: those of a padded, transposed or windowed array, or none at all. */
static void some_strides(sample *s, const int64_t *sizes, int64_t *strides, int64_t rank) {
    int64_t turn = one_in(s, 2) ? 0 : below(s, rank), span = one_in(s, 5) ? 2 + below(s, 2) : 1;
    for (int64_t step = rank - 1; step >= 0; step--) {
        int64_t i = (step + turn) % rank, kind = below(s, 12);
        if (!sizes[i] || kind == 0) {
            strides[i] = 0;
        } else if (kind == 1) {
            strides[i] = 1 + below(s, 2);
        } else {
            strides[i] = kind == 2 ? -span : span;
            span = span * sizes[i] + (kind < 6 ? below(s, 4) : 0);
        }
    }
}

/* Moves `*offset` so that no position is negative, and returns the number of words reached. */
static int64_t fit(const int64_t *sizes, const int64_t *strides, int64_t rank, int64_t *offset) {
    int64_t above = 1;
    for (int64_t i = 0; i < rank; i++)
        if (sizes[i])
            *(strides[i] < 0 ? offset : &above) += (sizes[i] - 1) * llabs(strides[i]);
    return *offset + above;
}

/* A simplified view of `count` steps; returns the size of the array that it reads. */
static int64_t some_view(sample *s, int64_t count, trf_view *view) {
    int64_t sizes[5], strides[5], rank = 1 + below(s, 5);
    for (int64_t i = rank - 1; i >= 0; count /= sizes[i--])
        for (sizes[i] = i ? some_size(s, count < 300 ? count : 300) : count; count % sizes[i];)
            sizes[i]--;
    some_strides(s, sizes, strides, rank);
    trf_view raw = {.offset = below(s, 3)};
    int64_t words = fit(sizes, strides, rank, &raw.offset);
    for (int64_t i = 0; i < rank; i++)
        trf_view_add(&raw, sizes[i], strides[i]);
    *view = trf_view_simplify(&raw);
    return words;
}

/* Often one with many factors, for views to be made of. */
static int64_t some_steps(sample *s, int64_t small, int64_t large) {
    int64_t count = some_count(s, small, large), unit = 1;
    for (int64_t i = below(s, 5); i > 0; i--)
        unit *= 2 + below(s, 7);
    return count < unit ? count : count / unit * unit;
}

static trf_slot memory_slot(uint64_t *memory) {
    return (trf_slot){.kind = TRF_SLOT_MEMORY, .memory = memory};
}

static trf_slot some_operand(sample *s, uint32_t index, int64_t count) {
    int64_t kind = below(s, 8);
    if (kind > 2 && index) {
        const trf_instruction *source = &s->instructions[index - some_size(s, index)];
        if (source->op != TRF_OP_PACK)
            return source->dst;
    }
    if (kind < 2) {
        uint64_t word = test_word(&s->state);
        return (trf_slot){.kind = TRF_SLOT_CONSTANT, .constant = kind ? word : word % 70};
    }
    return memory_slot(array(s, count));
}

/* Sets the fields of an instruction that is not pure. */
static void some_details(sample *s, uint32_t index, int64_t count) {
    trf_instruction *in = &s->instructions[index];
    int64_t width = one_in(s, 5) ? 1 : 1 + below(s, 63), packed = (count * width + 63) / 64;
    switch (in->op) {
    case TRF_OP_RANDOM:
        in->key = (uint32_t)below(s, TRF_RANDOM_KEYS);
        in->immediate = (uint64_t)below(s, 1 << TRF_STREAM_BITS);
        break;
    case TRF_OP_GATHER:
        in->view = &s->views[index];
        in->memory = array(s, some_view(s, count, &s->views[index]));
        break;
    case TRF_OP_TAKE:
        in->immediate = (uint64_t)some_size(s, 160);
        in->memory = array(s, (int64_t)in->immediate);
        break;
    case TRF_OP_BITSUM:
        in->immediate = 1 + (uint64_t)below(s, 8);
        in->memory = array(s, 256 * (int64_t)in->immediate);
        break;
    case TRF_OP_UNPACK:
        in->immediate = (uint64_t)width;
        in->memory = array(s, packed);
        break;
    case TRF_OP_PACK:
        in->immediate = (uint64_t)width;
        in->dst = memory_slot(array(s, packed));
        break;
    default: break;
    }
}

static void some_chain(sample *s) {
    int64_t count = some_steps(s, 1500, 40000);
    uint32_t length = (uint32_t)(s->large ? 16 : one_in(s, 16) ? TRF_MAX_CHAIN : some_size(s, 64));
    uint32_t registers = (uint32_t)some_size(s, length);
    for (uint32_t i = 0; i < length; i++) {
        trf_instruction *in = &s->instructions[i];
        *in = (trf_instruction){.op = (trf_opcode)below(s, TRF_OP_PACK + 1)};
        if (in->op != TRF_OP_RANDOM && in->op != TRF_OP_GATHER && in->op != TRF_OP_UNPACK)
            in->a = some_operand(s, i, count);
        if (in->op != TRF_OP_COPY && in->op <= TRF_OP_ROTL)
            in->b = some_operand(s, i, count);
        if (one_in(s, 3) || i + 1 == length)
            in->dst = memory_slot(array(s, count));
        else
            in->dst =
                (trf_slot){.kind = TRF_SLOT_REGISTER, .number = (uint32_t)below(s, registers)};
        some_details(s, i, count);
        /* Random words would nearly always take the last entry. */
        if (in->op == TRF_OP_TAKE && i && in[-1].op <= TRF_OP_ROTL) {
            in[-1].op = TRF_OP_SHR;
            in[-1].b = (trf_slot){.constant = (uint64_t)__builtin_clzll(in->immediate)};
            in->a = in[-1].dst;
        }
    }
    s->kernel.chain = (trf_chain){count, length, registers, s->instructions};
}

/* Puts the part under a first axis that covers the output, as sums and padding do. */
static void add_first_axis(trf_view *view, int64_t size, int64_t stride) {
    trf_view raw = {.offset = view->offset};
    trf_view_add(&raw, size, stride);
    for (int64_t i = 0; i < view->rank; i++)
        trf_view_add(&raw, view->axes[i].size, view->axes[i].stride);
    *view = trf_view_simplify(&raw);
}

static void some_scatter(sample *s) {
    uint32_t parts = 1 + (uint32_t)below(s, MAX_PARTS);
    int64_t count = 1, outer = one_in(s, 2) ? 1 : some_size(s, 50);
    for (uint32_t i = 0; i < parts; i++) {
        int64_t steps = some_steps(s, 3000, 300000 / outer);
        int64_t words = some_view(s, steps, &s->views[i]) + below(s, 3);
        count = words > count ? words : count;
        s->parts[i] = (struct trf_scatter_part){array(s, outer * steps), &s->views[i]};
    }
    for (uint32_t i = 0; i < parts; i++)
        add_first_axis(&s->views[i], outer, count);
    s->kernel.scatter = (trf_scatter){array(s, outer * count), outer * count, parts, s->parts};
}

static void some_contraction(sample *s) {
    enum { MOST = 6, BATCH = 0, M, N, K };
    int64_t rank = 1 + below(s, MOST), budget = s->large ? 3000000 : 100000, outputs = 1;
    int64_t sizes[3][MOST], strides[2][MOST]; /* a size is 0 where its array lacks the axis */
    trf_contraction *x = &s->contraction;
    *x = (trf_contraction){.rank = rank};
    for (int64_t i = rank - 1; i >= 0; i--) {
        int64_t role = below(s, 4), limit = budget < 1200 ? budget : 1200;
        int64_t size = s->large && i < 2 ? limit : some_size(s, limit);
        budget /= x->axes[i].size = size;
        sizes[0][i] = role == N ? 0 : size;
        sizes[1][i] = role == M ? 0 : size;
        sizes[2][i] = role == K ? 0 : size;
    }
    some_strides(s, sizes[0], strides[0], rank);
    some_strides(s, sizes[1], strides[1], rank);
    fit(sizes[0], strides[0], rank, &x->a_offset);
    fit(sizes[1], strides[1], rank, &x->b_offset);
    int64_t turn = one_in(s, 2) ? 0 : below(s, rank);
    for (int64_t step = rank - 1; step >= 0; step--) {
        int64_t i = (step + turn) % rank;
        x->axes[i].a = strides[0][i];
        x->axes[i].b = strides[1][i];
        x->axes[i].c = sizes[2][i] ? outputs : 0;
        outputs *= sizes[2][i] ? sizes[2][i] : 1;
    }
}

static void some_contract(sample *s, const trf_contraction *given) {
    if (!given)
        some_contraction(s);
    const trf_contraction *x = given ? given : &s->contraction;
    int64_t a = x->a_offset + 1, b = x->b_offset + 1, c = 1;
    for (const struct trf_contraction_axis *axis = x->axes; axis < x->axes + x->rank; axis++) {
        int64_t last = axis->size ? axis->size - 1 : 0;
        a += axis->a > 0 ? last * axis->a : 0;
        b += axis->b > 0 ? last * axis->b : 0;
        c += last * axis->c;
    }
    s->kernel.contract.contraction = x;
    s->kernel.contract.a = array(s, a);
    s->kernel.contract.c = array(s, c);
    s->kernel.contract.b = array(s, b);
}

static void some_planes(sample *s) {
    trf_planes *k = &s->kernel.planes;
    k->count = some_count(s, 3000, 300000);
    k->plane_count = 1 + (uint32_t)below(s, s->large ? 4 : 64);
    int64_t span = (8 << below(s, 4)) - below(s, 2) * below(s, 8);
    span += span < 64 && one_in(s, 4); /* just too wide for a field */
    int64_t low = below(s, 65 - span);
    for (uint32_t p = 0; p < k->plane_count; p++)
        s->positions[p] = (uint8_t)(low + below(s, span));
    k->positions = s->positions;
    k->out = array(s, k->plane_count * ((k->count + 63) / 64));
    k->in = array(s, k->count);
}

/* A large one has several blocks of rows, and of either results or columns. */
static void some_sum_rows(sample *s) {
    trf_sum_rows *k = &s->kernel.sum_rows;
    trf_lookup_shape shape = {.tables = 1 + below(s, 3)};
    shape.rows = some_count(s, 600, 1200);
    bool wide = one_in(s, 2);
    shape.columns = wide ? some_count(s, 300, 300) : some_size(s, 20);
    shape.count = wide ? some_size(s, 40) : some_count(s, 600, 600);
    k->shape = shape;
    k->tables = array(s, shape.tables * shape.rows * shape.columns);
    k->out = array(s, shape.tables * shape.count * shape.columns);
    k->bits = array(s, (shape.count * shape.rows + 63) / 64);
}

static void some_deal(sample *s) {
    trf_point_deal *k = &s->kernel.point_deal;
    k->count = some_count(s, 20, 500);
    k->bits = 1 + (uint32_t)below(s, TRF_POINT_BITS_MAX);
    k->corrections = array(s, k->count * trf_point_words(k->bits));
    k->points = array(s, k->count);
    k->seeds[0] = array(s, 2 * k->count);
    k->seeds[1] = array(s, 2 * k->count);
}

static void some_expand(sample *s) {
    trf_point_expand *k = &s->kernel.point_expand;
    k->count = some_count(s, 4, 30);
    k->bits = 1 + (uint32_t)below(s, TRF_POINT_BITS_MAX);
    k->side = (uint32_t)below(s, 2);
    int64_t most = k->bits > 11 ? 1 << 11 : 1 << k->bits;
    k->rows = one_in(s, 3) || s->large ? most : some_size(s, most);
    k->out = array(s, k->count * k->rows);
    k->corrections = array(s, k->count * trf_point_words(k->bits));
    k->seeds = array(s, 2 * k->count);
    k->shifts = array(s, k->count);
}

static void some_comparison_deal(sample *s) {
    trf_comparison_deal *k = &s->kernel.comparison_deal;
    k->count = some_count(s, 70, 500);
    k->bits = 1 + (uint32_t)below(s, 64);
    k->keys = array(s, k->count * TRF_COMPARISON_WORDS(k->bits));
    k->secrets = array(s, 3 * k->count);
    k->seeds[0] = array(s, 2 * k->count);
    k->seeds[1] = array(s, 2 * k->count);
}

static void some_comparison_walk(sample *s) {
    trf_comparison_walk *k = &s->kernel.comparison_walk;
    k->count = some_count(s, 10, 40);
    k->each = some_count(s, 30, 64);
    k->bits = 1 + (uint32_t)below(s, 64);
    k->side = (uint32_t)below(s, 2);
    k->out = array(s, 2 * k->count * k->each);
    k->keys = array(s, k->count * TRF_COMPARISON_WORDS(k->bits));
    k->seeds = array(s, 2 * k->count);
    k->points = array(s, k->count * k->each);
}

static void build(sample *s, enum trf_kernel_kind kind, const trf_contraction *given, uint64_t seed,
                  uint64_t *base) {
    s->state = seed;
    s->base = base;
    s->used = 0;
    s->large = one_in(s, 16);
    s->kernel = (trf_kernel){.kind = kind};
    switch (kind) {
    case TRF_KERNEL_CHAIN: some_chain(s); break;
    case TRF_KERNEL_SCATTER: some_scatter(s); break;
    case TRF_KERNEL_CONTRACT: some_contract(s, given); break;
    case TRF_KERNEL_PLANES: some_planes(s); break;
    case TRF_KERNEL_SUM_ROWS: some_sum_rows(s); break;
    case TRF_KERNEL_POINT_DEAL: some_deal(s); break;
    case TRF_KERNEL_POINT_EXPAND: some_expand(s); break;
    case TRF_KERNEL_COMPARISON_DEAL: some_comparison_deal(s); break;
    case TRF_KERNEL_COMPARISON_WALK: some_comparison_walk(s); break;
    }
}

#define CALL(operation, ...)                                                                       \
    do {                                                                                           \
        trf_error error = {0};                                                                     \
        if (device->ops->operation(device, __VA_ARGS__) != TRF_OK)                                 \
            fail_msg("%s: " #operation ": %s", device->name, error.message);                       \
    } while (0)

/* Makes the random words of BITSUM's tables into sums over bits. */
static void mend_tables(const trf_chain *chain) {
    for (uint32_t i = 0; i < chain->length; i++) {
        const trf_instruction *in = &chain->instructions[i];
        for (uint64_t k = 0; in->op == TRF_OP_BITSUM && k < in->immediate; k++) {
            uint64_t *table = (uint64_t *)in->memory + 256 * k;
            table[0] = 0;
            for (int byte = 1; byte < 256; byte++)
                table[byte] = table[byte & (byte - 1)] + table[byte & -byte];
        }
    }
}

/* Gives the product in `got` the upper bits of the one in `expected`, since those may be anything.
 */
static void excuse_upper_bits(uint64_t *got, const uint64_t *expected, const trf_contract *product,
                              uint32_t bits) {
    const uint64_t upper = bits % 64 ? UINT64_MAX << bits : 0;
    const int64_t first = product->c - expected;
    for (int64_t i = first, end = first + trf_contraction_count(product->contraction); i < end; i++)
        got[i] = (got[i] & ~upper) | (expected[i] & upper);
}

/* Runs the kernel once for each of `widths`, which are the `bits` of a contraction. */
static void run_case(trf_device *device, enum trf_kernel_kind kind, const trf_contraction *given,
                     uint64_t seed, const uint32_t *widths, size_t width_count) {
    sample *s = test_malloc(sizeof *s), *on_device = test_malloc(sizeof *on_device);
    build(s, kind, given, seed, NULL);
    size_t words = (size_t)s->used, bytes = words * sizeof(uint64_t);
    uint64_t *before = test_malloc(bytes), *expected = test_malloc(bytes);
    uint64_t *got = test_malloc(bytes), *memory;
    uint64_t state = ~seed, run = test_word(&state) >> TRF_STREAM_BITS;
    uint8_t keys[TRF_RANDOM_KEYS][16];
    for (size_t i = 0; i < sizeof keys; i++)
        keys[i / 16][i % 16] = (uint8_t)test_word(&state);
    for (size_t i = 0; i < words; i++)
        expected[i] = test_word(&state);
    build(s, kind, given, seed, expected);
    if (kind == TRF_KERNEL_CHAIN)
        mend_tables(&s->kernel.chain);
    memcpy(before, expected, bytes);
    reference_kernel(&s->kernel, (const uint8_t(*)[16])keys, run);

    CALL(set_keys, (const uint8_t(*)[16])keys, &error);
    CALL(allocate, bytes, &memory, &error);
    build(on_device, kind, given, seed, memory);
    for (const uint32_t *bits = widths; bits < widths + width_count; bits++) {
        if (kind == TRF_KERNEL_CONTRACT)
            on_device->kernel.contract.bits = *bits;
        trf_kernel_list *batch;
        CALL(upload, memory, before, bytes, &error);
        CALL(prepare, &on_device->kernel, 1, &batch, &error);
        CALL(launch, batch, run, &error);
        CALL(download, got, memory, bytes, &error);
        CALL(wait, &error);
        device->ops->discard(device, batch);
        if (kind == TRF_KERNEL_CONTRACT)
            excuse_upper_bits(got, expected, &s->kernel.contract, *bits);
        for (size_t i = 0; i < words; i++)
            if (got[i] != expected[i])
                fail_msg("%s, kernel kind %d, seed %" PRIu64 ", bits %u: word %zu of %zu differs",
                         device->name, (int)kind, seed, *bits, i, words);
    }
    device->ops->release(device, memory, bytes);
    test_free(got);
    test_free(expected);
    test_free(before);
    test_free(on_device);
    test_free(s);
}

void test_kernels(trf_device *device, enum trf_kernel_kind kind, uint64_t seed, int cases) {
    for (int i = 0; i < cases; i++) {
        /* Two products in three are narrow, and their widths go through all of 1 to 64. */
        uint32_t bits = kind == TRF_KERNEL_CONTRACT && i % 3 ? 1 + 27 * (uint32_t)i % 64 : 0;
        run_case(device, kind, NULL, seed + (uint64_t)i, &bits, 1);
    }
}

void test_contraction(trf_device *device, const trf_contraction *contraction, uint64_t seed) {
    static const uint32_t widths[] = {0, 53, 52, 33, 32};
    run_case(device, TRF_KERNEL_CONTRACT, contraction, seed, widths,
             sizeof widths / sizeof *widths);
}
