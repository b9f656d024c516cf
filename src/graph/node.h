/* What ops are, and how their builders add nodes to a graph. */
#ifndef TRF_GRAPH_NODE_H
#define TRF_GRAPH_NODE_H

#include <stdatomic.h>

#include "base/arena.h"
#include "base/shape.h"
#include "trefoil/graph.h"

struct trf_lowering;
struct trf_value;

enum trf_op_flags {
    TRF_LAYOUT = 1,     /* it only moves elements about, which is free on shares */
    TRF_OWNER_SIDE = 2, /* the owner of an input does it before sharing */
    TRF_COARSE = 4,     /* its result has the ordinary precision even if an input is a gradient */
    TRF_FINE = 8,       /* its result has a gradient's precision */
    TRF_EXACT = 16,     /* its result keeps whatever format its lowering gives it */
    TRF_OBSERVER = 32,  /* it repeats another node's work on input 0, and must see it alike */
    TRF_DEAR = 64,      /* on shares it costs far more than sharing its result does */
    TRF_LATE = 128,     /* it is lowered after all that does not follow from it */
    TRF_NARROW = 256,   /* it can work in calibrated formats, as all that only move elements can */
    TRF_MASKS = 512, /* it keeps some elements, and puts a very low value in place of the others */
    TRF_ABREAST = 1024, /* all of a graph's nodes of this op work at the same time */
};

/* A composite op may leave out any of the functions; its expansion then serves instead. */
typedef struct trf_op {
    const char *name;
    unsigned flags;
    /* The op in floating point: on one element of each input, with broadcasting, or on all.
     * `out` starts as zeros. */
    double (*each)(const trf_tensor *node, const double *x);
    void (*evaluate)(const trf_tensor *node, const double *const *inputs, double *out);
    /* The gradient by one input, or NULL for none. Broadcasting is summed away by the caller. */
    trf_tensor *(*gradient)(trf_tensor *node, trf_tensor *upstream, int input);
    struct trf_value (*lower)(struct trf_lowering *lowering, const trf_tensor *node);
} trf_op;

struct trf_tensor {
    trf_graph *graph;
    const trf_op *op;
    int32_t id, layer;
    trf_shape shape;
    int64_t count;
    trf_kind kind;
    bool secret;
    bool fine; /* a gradient: more fraction bits, less range */

    /* From trf_graph_use_formats: steps of 2^-frac, and sizes up to 2^range. */
    struct {
        bool given;
        int frac, range;
    } calibrated;

    int input_count;
    trf_tensor **inputs;
    const void *attributes; /* those of an op with `each` are compared as bytes: no padding */
    size_t attribute_bytes;
    trf_tensor *expansion; /* of a composite op: the same value from simpler ops */
    bool decomposed;

    const double *values;            /* if it follows from constants alone */
    const struct trf_source *source; /* if it has no inputs and is no constant */
    trf_parties owner;               /* who can compute it alone, in the clear; 0 for nobody */
    bool per_run;                    /* the owner's knowledge comes from an input, not a weight */
    bool folded;                     /* the owner does compute it, and shares the result */
    bool from_client;                /* it has elements of an input in halves, only moved */
};

typedef struct trf_source {
    enum trf_source_kind {
        TRF_SOURCE_INPUT,
        TRF_SOURCE_SHARES,
        TRF_SOURCE_WEIGHT,
        TRF_SOURCE_PARAMETER,
        TRF_SOURCE_RANDOM,
        TRF_SOURCE_HALVES
    } kind;
    const char *name;
    bool once;
    bool with_rest; /* HALVES: a second word has what the first leaves over */
    bool is_cache;  /* PARAMETER: see trf_cache */
    /* SHARES and RANDOM: its fraction bits. Else those of storage, or 0 for a parameter's default.
     */
    int bits;
    trf_dtype dtype;
    const void *data;
    /* Of a weight that the importer supplies: which of which loaded model's tensors it is. Others
     * have the model 0. `changes` counts how often `data` has been set, and lasts as that does. */
    struct trf_stored_origin {
        uint64_t model, number;
        const uint64_t *changes;
    } stored;
    trf_parameter_options options; /* without data */
    trf_tensor *initial;           /* NULL if the parameter must exist */
} trf_source;

/* Whether it is an input of any kind. */
static inline bool trf_source_is_fed(const trf_source *s) {
    return s->kind == TRF_SOURCE_INPUT || s->kind == TRF_SOURCE_SHARES ||
           s->kind == TRF_SOURCE_HALVES;
}

typedef struct trf_sink {
    enum trf_sink_kind {
        TRF_SINK_REVEAL,
        TRF_SINK_SHARES,
        TRF_SINK_ASSIGN,
        TRF_SINK_SAMPLE,
        TRF_SINK_OVERFLOW,
        TRF_SINK_HALVES
    } kind;
    trf_tensor *value;
    const char *name;
    trf_parties to;
    trf_tensor *parameter;
    bool for_cache;         /* SHARES: see trf_output_for_cache */
    const trf_view *sample; /* the elements that a check shows to party 0 */
} trf_sink;

/* Whether somebody learns its value: a party, or an outside client. */
static inline bool trf_sink_is_read(const trf_sink *sink) {
    return sink->kind == TRF_SINK_REVEAL || sink->kind == TRF_SINK_HALVES;
}

struct trf_graph {
    trf_error error;
    trf_arena arena;
    TRF_LIST(trf_tensor *) tensors;
    TRF_LIST(trf_tensor *) named; /* inputs and parameters, in the order of their making */
    TRF_LIST(trf_sink) sinks;
    TRF_LIST(const char *) layers; /* layer 0 has no name */
    int32_t layer;
    const char *weights_of; /* the label of trf_graph_weights_of, or NULL */
    bool ordinary_formats;  /* its builder has scaled its tensors, and wants no wider format */
    atomic_int references;
};

/* Records a mistake, with the current layer's name. It returns NULL, for builders to return. */
trf_tensor *trf_refuse(trf_graph *graph, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Whether the tensors all exist and belong to one graph that has no error. */
bool trf_usable(trf_tensor *const *tensors, size_t count);
#define TRF_INPUTS(...)                                                                            \
    (trf_tensor *[]){__VA_ARGS__}, sizeof((trf_tensor *[]){__VA_ARGS__}) / sizeof(trf_tensor *)
#define TRF_USABLE(...) trf_usable(TRF_INPUTS(__VA_ARGS__))

/* A node with no inputs. */
trf_tensor *trf_leaf(trf_graph *graph, const trf_op *op, trf_shape shape, trf_kind kind);

/* A node of `op`; the attributes are copied. */
trf_tensor *trf_apply(const trf_op *op, trf_tensor *const *inputs, size_t count, trf_shape shape,
                      trf_kind kind, const void *attributes, size_t bytes);

/* A node whose shape is the broadcast of its inputs'. */
trf_tensor *trf_elementwise(const trf_op *op, trf_tensor *const *inputs, size_t count,
                            trf_kind kind, const void *attributes, size_t bytes);

/* A node that names `expansion`, which is built from its inputs. */
trf_tensor *trf_composite(const trf_op *op, trf_tensor *const *inputs, size_t count,
                          trf_tensor *expansion, const void *attributes, size_t bytes);

/* The kind of arithmetic on a and b. */
trf_kind trf_promote(const trf_tensor *a, const trf_tensor *b);

/* Turns a negative axis into its position; false, with the mistake recorded, if there is none. */
bool trf_find_axis(const trf_tensor *x, const char *op, int *axis);

/* The gradient rule of an op that has none. */
trf_tensor *trf_no_gradient(trf_tensor *node, trf_tensor *upstream, int input);

/* ---- Parameters, for optimizers and for generation ---- */

/* A parameter's stored value, with all of its fraction bits: twice the precision by default. */
trf_tensor *trf_stored(trf_tensor *parameter);

/* A frozen parameter of any rank that starts as `value`, is stored with `bits` fraction bits (0 for
 * the default) and may be public. Its values may be up to 2^(60 - bits) in size. */
trf_tensor *trf_state(trf_graph *graph, const char *name, trf_shape shape, double value, int bits,
                      bool secret);

/* Secret reals that stay on the device like a parameter, but belong to one plan. Its runs only read
 * them, where they lie, and runtime/cache.h writes them between runs. The guard does not test them
 * again, so each must be 0 or come from the second call. That is trf_output_shared, and holds x to
 * the ordinary format. */
trf_tensor *trf_cache(trf_graph *graph, const char *name, trf_shape shape);
void trf_output_for_cache(trf_tensor *x, const char *name);

#endif
