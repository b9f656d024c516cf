/* Piecewise functions without finding the row exactly.
 *
 * The rows of m and l differ by x's row or the next, and their fractions by t. Each shape is a sum
 * of products: of a term, which is linear in the row's entries and follows from m's fraction, and
 * a weight, which follows from l's. A and B open the terms, and D deals the weights. */
#include <math.h>

#include "protocols/aby3/aby3.h"

enum { POWER_BITS = 17, HALF_BITS = 10, FACTOR_BITS = 18, PART_BITS = 30 };

typedef struct products {
    trf_halves terms[TRF_MAX_COLUMNS];
    trf_vec weights[TRF_MAX_COLUMNS];
    int bits; /* the fraction bits of a product */
} products;

static trf_masking field_of(trf_circuit *c, trf_masking x, int top, int bits) {
    return (trf_masking){trf_vec_field(c, x.m, top, bits), trf_vec_field(c, x.l, top, bits)};
}

/* ---- Polynomials: term k is the coefficient of l^k in the sum of entry i * (m - l)^i ---- */

static void powers_of(trf_circuit *c, trf_vec x, int bits, int count, trf_vec *powers) {
    powers[0] = trf_vec_word(c, (uint64_t)1 << bits);
    powers[1] = x;
    for (int k = 2; k < count; k++)
        powers[k] = trf_vec_with(c, TRF_OP_SHR, trf_vec_mul(c, powers[k - 1], x), (uint64_t)bits);
}

/* t is a fraction of `bits` bits. */
static products polynomial(trf_circuit *c, const trf_halves *entries, int columns, trf_masking t,
                           int bits) {
    products y = {.bits = 2 * bits};
    trf_vec powers[TRF_MAX_COLUMNS];
    powers_of(c, t.m, bits, columns, powers);
    powers_of(c, t.l, bits, columns, y.weights);
    for (int k = 0; k < columns; k++) {
        int64_t binomial = k % 2 ? -1 : 1;
        for (int i = k; i < columns; i++) {
            trf_vec factor = trf_vec_with(c, TRF_OP_MUL, powers[i - k], (uint64_t)binomial);
            for (int p = TRF_A; p <= TRF_B; p++)
                y.terms[k].of[p] =
                    trf_vec_add(c, y.terms[k].of[p], trf_vec_mul(c, entries[i].of[p], factor));
            binomial = binomial * (i + 1) / (i + 1 - k);
        }
    }
    return y;
}

/* ---- The exponential: e^(m - l) = e^(m - 1/2) * e^(1/2 - l) ---- */

/* e^(sign * (fraction - offset)) with `bits` fraction bits, where the fraction is index / 2^scale.
 */
static trf_vec exp_entry(trf_circuit *c, trf_vec index, int64_t count, int sign, int scale,
                         double offset, int bits) {
    uint64_t entries[1 << HALF_BITS];
    int size = 1 << (scale < HALF_BITS ? scale : HALF_BITS);
    for (int i = 0; i < size; i++)
        entries[i] = (uint64_t)llround(ldexp(exp(sign * (ldexp(i, -scale) - offset)), bits));
    return trf_vec_take(c, trf_vec_table(c, entries, size), index, count);
}

/* e^(sign * (fraction - 1/2)), where the fraction is the bits of x below `step`. A long one takes a
 * table for each half of its bits. */
static trf_vec exp_factor(trf_circuit *c, trf_vec x, int step, int64_t count, int sign, int bits) {
    if (step <= HALF_BITS)
        return exp_entry(c, trf_vec_low(c, x, step), count, sign, step, 0.5, bits);
    trf_vec fraction = trf_vec_field(c, x, step, 2 * HALF_BITS);
    trf_vec high = trf_vec_with(c, TRF_OP_SHR, fraction, HALF_BITS);
    trf_vec a = exp_entry(c, high, count, sign, HALF_BITS, 0.5, PART_BITS);
    trf_vec low = trf_vec_low(c, fraction, HALF_BITS);
    trf_vec b = exp_entry(c, low, count, sign, 2 * HALF_BITS, 0, PART_BITS);
    uint64_t dropped = (uint64_t)(2 * PART_BITS - bits);
    trf_vec product = trf_vec_with(c, TRF_OP_ADD, trf_vec_mul(c, a, b), 1ULL << (dropped - 1));
    return trf_vec_with(c, TRF_OP_SHR, product, dropped);
}

static products exponential(trf_circuit *c, trf_halves entry, int64_t count, trf_masking x,
                            int step, int bits) {
    products y = {.weights = {exp_factor(c, x.l, step, count, -1, bits)}, .bits = 2 * bits};
    trf_vec factor = exp_factor(c, x.m, step, count, 1, bits);
    for (int p = TRF_A; p <= TRF_B; p++)
        y.terms[0].of[p] = trf_vec_mul(c, entry.of[p], factor);
    return y;
}

/* ---- The sum of the products ---- */

/* The fraction bits of weight k that keep its product within a unit or two of the entries. */
static int needed_bits(const trf_piecewise *f, int k, int most) {
    if (f->shape != TRF_PIECE_POLYNOMIAL)
        return f->shape == TRF_PIECE_EXPONENTIAL ? most : 0;
    double largest = 1;
    for (int row = 0; k && row < 1 << f->row_bits; row++) {
        double term = 0;
        for (int i = k, binomial = 1; i < f->table.columns; i++) {
            term += binomial * fabs((double)(int64_t)f->table.entries[i][row]);
            binomial = binomial * (i + 1) / (i + 1 - k);
        }
        largest = fmax(largest, term);
    }
    int bits = ilogb(largest);
    return bits < most ? bits : most;
}

/* Both factors have `bits` fraction bits. The term loses all of them, and the weight keeps `kept`.
 * Their product is moved back up, so that fewer of its bits are sent. */
static trf_secret rough_product(trf_circuit *c, trf_halves term, trf_vec sign, trf_vec weight,
                                int bits, int kept, int64_t count) {
    const uint64_t unit = (uint64_t)1 << bits;
    term.of[TRF_A] = trf_vec_with(c, TRF_OP_ADD, term.of[TRF_A], unit - 1);
    for (int p = TRF_A; p <= TRF_B; p++)
        term.of[p] = trf_vec_with(c, TRF_OP_SHR, term.of[p], (uint64_t)bits);
    weight = trf_vec_with(c, TRF_OP_ADD, weight, unit >> kept >> 1);
    weight = trf_vec_with(c, TRF_OP_SHR, weight, (uint64_t)(bits - kept));
    trf_secret product = trf_times_dealt(c, term, trf_vec_mul(c, sign, weight), count);
    return trf_aby3_times(c, product, trf_vec_word(c, unit << (bits - kept)));
}

static int t_bits_of(const trf_piecewise *f) {
    int most = f->shape == TRF_PIECE_POLYNOMIAL ? POWER_BITS : FACTOR_BITS;
    return f->t_bits && f->t_bits < most ? f->t_bits : most;
}

/* The fraction of x lies below bit `step`. */
static products products_of(trf_circuit *c, const trf_piecewise *f, const trf_halves *entries,
                            trf_masking x, int step, int64_t count) {
    int bits = t_bits_of(f);
    if (f->shape == TRF_PIECE_POLYNOMIAL)
        return polynomial(c, entries, f->table.columns, field_of(c, x, step, bits), bits);
    if (f->shape == TRF_PIECE_EXPONENTIAL)
        return exponential(c, entries[0], count, x, step, bits);
    return (products){.terms = {entries[0]}, .weights = {trf_vec_word(c, 1)}};
}

/* No term is opened: for each weight, D deals a row that is 0 but for that weight at l's row. */
static trf_secret by_dealt_rows(trf_circuit *c, const trf_piecewise *f, trf_masking x, int step,
                                int64_t count, int *bits) {
    const int64_t rows = (int64_t)1 << f->row_bits;
    const trf_contraction sum = {2, 0, 0, {{count, rows, 0, 1}, {rows, 1, 1, 0}}};
    trf_masking row = field_of(c, x, step + f->row_bits, f->row_bits);
    trf_vec places = trf_vec_gather(c, row.m, &(trf_view){2, 0, {{count, 1}, {rows, 0}}});
    places = trf_vec_sub(c, places, trf_vec_counter(c, count, rows, 1));
    trf_halves entries[TRF_MAX_COLUMNS] = {0};
    const products dealt = products_of(c, f, entries, x, step, count);
    trf_secret y = {.form = TRF_PARTS, .count = count};
    for (int k = 0; k < f->table.columns; k++) {
        trf_halves hot =
            trf_read_dealt(c, row.l, f->row_bits, dealt.weights[k], places, count, rows);
        for (int i = k; i < f->table.columns; i++)
            for (int p = TRF_A; p <= TRF_B; p++)
                entries[i].of[p] = trf_vec_contract(
                    c, hot.of[p], trf_vec_table(c, f->table.entries[i], rows), &sum);
        trf_halves term = products_of(c, f, entries, x, step, count).terms[k];
        y = trf_plus_term(c, y, term, trf_vec_word(c, 1), 1, NULL);
    }
    *bits = dealt.bits;
    return y;
}

trf_secret trf_aby3_piecewise(trf_circuit *c, trf_secret x, const trf_piecewise *f, int *bits) {
    int step = f->step + x.doubled, top = step + f->row_bits;
    trf_masking masking = trf_mask(c, x, top);
    if (trf_rows_pay(c, x.count, f->table.columns << f->row_bits))
        return by_dealt_rows(c, f, masking, step, x.count, bits);
    trf_signed_row row =
        trf_read_signed(c, field_of(c, masking, top, f->row_bits), x.count, f->row_bits, &f->table);
    products y = products_of(c, f, row.entries, masking, step, x.count);
    trf_secret sum = trf_aby3_word(c, 0, x.count);
    for (int k = 0; k < f->table.columns; k++) {
        trf_secret product =
            f->t_bits
                ? rough_product(c, y.terms[k], row.sign, y.weights[k], y.bits / 2,
                                needed_bits(f, k, t_bits_of(f)), x.count)
                : trf_times_dealt(c, y.terms[k], trf_vec_mul(c, row.sign, y.weights[k]), x.count);
        sum = trf_aby3_combine(c, TRF_OP_ADD, sum, product);
    }
    *bits = y.bits;
    return sum;
}
