/* GRU and LSTM, one sequence and one unit at a time. */
#include <math.h>
#include <string.h>

#include "mpc_ops/reference.h"

enum { MAX_UNITS = 16 };

typedef struct net {
    ref input_weights, hidden_weights;
    const ref_recurrence *r;
    int64_t units;
} net;

static double or_zero(ref x, int64_t i) {
    return x.v ? x.v[i] : 0;
}

static double affine(const net *n, ref weights, ref bias, char gate, int64_t unit,
                     const double *x) {
    int64_t row = (strchr(n->r->order, gate) - n->r->order) * n->units + unit;
    double sum = or_zero(bias, row);
    for (int64_t i = 0; i < weights.shape.dims[1]; i++)
        sum += weights.v[row * weights.shape.dims[1] + i] * x[i];
    return sum;
}

static double of_input(const net *n, char gate, int64_t unit, const double *x) {
    return affine(n, n->input_weights, n->r->input_bias, gate, unit, x);
}

static double of_state(const net *n, char gate, int64_t unit, const double *h) {
    return affine(n, n->hidden_weights, n->r->hidden_bias, gate, unit, h);
}

static double of_both(const net *n, char gate, int64_t unit, const double *x, const double *h) {
    return of_input(n, gate, unit, x) + of_state(n, gate, unit, h);
}

static void gru(const net *n, const double *x, const double *h, double *next) {
    double reset[MAX_UNITS], forgotten[MAX_UNITS];
    for (int64_t u = 0; u < n->units; u++) {
        reset[u] = ref_sigmoid(of_both(n, 'r', u, x, h));
        forgotten[u] = reset[u] * h[u];
    }
    for (int64_t u = 0; u < n->units; u++) {
        double z = ref_sigmoid(of_both(n, 'z', u, x, h));
        double past =
            n->r->reset_first ? of_state(n, 'n', u, forgotten) : reset[u] * of_state(n, 'n', u, h);
        next[u] = (1 - z) * tanh(of_input(n, 'n', u, x) + past) + z * h[u];
    }
}

static void lstm(const net *n, const double *x, const double *h, double *c, double *next) {
    ref p = n->r->peepholes;
    for (int64_t u = 0; u < n->units; u++) {
        double i = ref_sigmoid(of_both(n, 'i', u, x, h) + or_zero(p, u) * c[u]);
        double f = ref_sigmoid(of_both(n, 'f', u, x, h) + or_zero(p, 2 * n->units + u) * c[u]);
        c[u] = f * c[u] + i * tanh(of_both(n, 'g', u, x, h));
        double o = ref_sigmoid(of_both(n, 'o', u, x, h) + or_zero(p, n->units + u) * c[u]);
        next[u] = o * tanh(c[u]);
    }
}

ref ref_recurrent(ref x, ref input_weights, ref hidden_weights, const ref_recurrence *r) {
    net n = {input_weights, hidden_weights, r, hidden_weights.shape.dims[1]};
    int64_t steps = x.shape.dims[0], batch = x.shape.dims[1], units = n.units;
    bool has_cell = strlen(r->order) == 4;
    ref y = ref_zeros(TRF_SHAPE(steps + 1 + has_cell, batch, units));
    for (int64_t b = 0; b < batch; b++) {
        double *h = y.v + (steps * batch + b) * units, *c = has_cell ? h + batch * units : NULL;
        for (int64_t u = 0; u < units; u++) {
            h[u] = or_zero(r->initial, b * units + u);
            if (c)
                c[u] = or_zero(r->cell, b * units + u);
        }
        int64_t length = r->lengths.v ? (int64_t)r->lengths.v[b] : steps;
        for (int64_t i = 0; i < length; i++) {
            int64_t row = (r->reverse ? length - 1 - i : i) * batch + b;
            double *next = y.v + row * units;
            if (c)
                lstm(&n, x.v + row * x.shape.dims[2], h, c, next);
            else
                gru(&n, x.v + row * x.shape.dims[2], h, next);
            memcpy(h, next, (size_t)units * sizeof *h);
        }
    }
    return y;
}
