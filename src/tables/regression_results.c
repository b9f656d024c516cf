/* A fitted regression as a model's nodes, as a sharing's weights, and as a table of coefficients.
 */
#include <inttypes.h>
#include <math.h>

#include "tables/regression.h"

#define SCALED "#scaled"
#define FILLED "#filled"
#define CENTRES "#centres"
#define COEFFICIENTS "#coefficients"
#define INTERCEPT "#intercept"

enum { MOST_NAMED = 4 }; /* terms in a message */

/* Through a link, a standard error above this for a category, or for a step of a column's scale,
 * says that the coefficient has no finite best value. */
#define UNBOUNDED_ERROR 10.0

/* ---- The model ---- */

/* Adds the values of a feature's terms to `terms`, and gives how many nodes those are. */
static size_t sketch_terms(trf_job *job, trf_sketch *sketch, const trf_column *column,
                           const char *value, const char **terms) {
    const char *name = trf_job_text(job, "#terms %s", column->name);
    if (column->categories) {
        int64_t places[TRF_MAX_CATEGORIES], count = column->category_count + column->has_gaps - 1;
        for (int64_t i = 0; i < count; i++)
            places[i] = i + 1;
        if (!count)
            return 0;
        const char *kept = trf_sketch_integers(
            sketch, trf_job_text(job, "#places %s", column->name), TRF_SHAPE(count), places);
        terms[0] = trf_sketch_node(sketch, "Gather", name, TRF_NAMES(value, kept));
        trf_sketch_set_int(sketch, "axis", 1);
        return 1;
    }
    terms[0] = value;
    if (!column->has_gaps)
        return 1;
    const char *gaps = trf_sketch_node(sketch, "IsNaN", trf_job_text(job, "#gaps %s", column->name),
                                       TRF_NAMES(value));
    terms[1] = trf_sketch_node(sketch, "Cast", name, TRF_NAMES(gaps));
    trf_sketch_set_int(sketch, "to", TRF_ONNX_FLOAT);
    return 2;
}

/* Each term is divided by its scale before its centre is taken off, so that every weight but the
 * scales has the ordinary size of a share. */
const char *trf_regression_sketch(trf_job *job, trf_sketch *sketch, const char *const *values,
                                  bool with_weights) {
    const trf_fit *fit = trf_fit_of(job);
    const trf_regression_state *r = trf_regression_of(job);
    size_t count = (size_t)r->term_count - 1, nodes = 0;
    const char **terms = trf_arena_alloc(&job->arena, count, sizeof *terms);
    double *scales = trf_arena_alloc(&job->arena, count + 1, sizeof *scales);
    double *coefficients = trf_arena_alloc(&job->arena, count + 1, sizeof *coefficients);
    if (!terms || !scales || !coefficients)
        return "";
    for (size_t i = 0; i < fit->feature_count; i++)
        nodes += sketch_terms(job, sketch, &fit->base.table.columns[fit->features[i]], values[i],
                              terms + nodes);
    for (size_t i = 0; with_weights && i <= count; i++) {
        scales[i] = exp2(-r->revealed.exponents[i]);
        coefficients[i] = r->revealed.coefficients[i] / TRF_COEFFICIENT_SCALE;
    }
    const double *centres = with_weights ? r->revealed.centres + 1 : NULL;

    const char *x = trf_sketch_node(sketch, "Concat", "#terms", terms, nodes);
    trf_sketch_set_int(sketch, "axis", 1);
    x = trf_sketch_node(sketch, "ai.onnx.ml.Scaler", SCALED, TRF_NAMES(x));
    trf_sketch_set_floats(sketch, "offset", NULL, count);
    trf_sketch_set_floats(sketch, "scale", scales + 1, count);
    x = trf_sketch_node(sketch, "ai.onnx.ml.Imputer", FILLED, TRF_NAMES(x));
    trf_sketch_set_floats(sketch, "imputed_value_floats", centres, count);
    trf_sketch_set_float(sketch, "replaced_value_float", NAN);
    trf_sketch_floats(sketch, CENTRES, TRF_SHAPE((int64_t)count), centres);
    trf_sketch_floats(sketch, COEFFICIENTS, TRF_SHAPE((int64_t)count, 1), coefficients + 1);
    trf_sketch_floats(sketch, INTERCEPT, TRF_SHAPE(1), coefficients);
    x = trf_sketch_node(sketch, "Sub", "#centred", TRF_NAMES(x, CENTRES));
    x = trf_sketch_node(sketch, "MatMul", "#weighted", TRF_NAMES(x, COEFFICIENTS));
    return trf_sketch_node(sketch, "Add", "#score", TRF_NAMES(x, INTERCEPT));
}

/* `count` elements from `first` on, where they lie. */
static trf_stash part_of(const trf_stash *all, int64_t first, int64_t count) {
    return (trf_stash){TRF_SHAPE(count), all->kind, {all->words[0] + first, all->words[1] + first}};
}

trf_status trf_regression_share(trf_job *job) {
    const trf_regression_state *r = trf_regression_of(job);
    int64_t count = r->term_count - 1;
    int bits = TRF_DEFAULT_PRECISION, fine_bits = bits + (int)log2(TRF_COEFFICIENT_SCALE);
    trf_stash zeros, scales;
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(count), TRF_REAL, &zeros));
    TRF_TRY(trf_stash_scales(job, &r->x, -1, &scales));
    scales = part_of(&scales, 1, count);
    trf_stash centres = part_of(&r->x.centres, 1, count);
    trf_stash intercept = part_of(&r->coefficients, 0, 1);
    trf_stash coefficients = part_of(&r->coefficients, 1, count);
    TRF_TRY(trf_fit_share(job, SCALED ".offset", &zeros, bits));
    TRF_TRY(trf_fit_share(job, SCALED ".scale", &scales, TRF_SCALE_BITS));
    TRF_TRY(trf_fit_share(job, FILLED ".imputed_value_floats", &centres, bits));
    TRF_TRY(trf_fit_share(job, CENTRES, &centres, bits));
    TRF_TRY(trf_fit_share(job, COEFFICIENTS, &coefficients, fine_bits));
    return trf_fit_share(job, INTERCEPT, &intercept, fine_bits);
}

/* ---- The summary ---- */

static const char *name_of(trf_job *job, int64_t index) {
    const trf_term *term = &trf_regression_of(job)->terms[index];
    const trf_column *column = &job->table_job->table.columns[term->column];
    switch (term->kind) {
    case TRF_TERM_NUMBER: return column->name;
    case TRF_TERM_CATEGORY:
        return trf_job_text(job, "%s=%s", column->name, column->categories[term->category]);
    case TRF_TERM_GAP: return trf_job_text(job, "%s (missing)", column->name);
    default: return "(intercept)";
    }
}

/* "'a', 'b' and 7 more", of the terms other than the intercept for which `holds`; or NULL. */
static const char *list_terms(trf_job *job, bool (*holds)(const trf_job *job, int64_t term)) {
    const char *list = NULL;
    int64_t count = 0;
    for (int64_t i = 1; i < trf_regression_of(job)->term_count; i++)
        if (holds(job, i) && ++count <= MOST_NAMED)
            list = trf_job_text(job, "%s%s'%s'", trf_text_or_empty(list), list ? ", " : "",
                                name_of(job, i));
    return count > MOST_NAMED
               ? trf_job_text(job, "%s and %" PRId64 " more", list, count - MOST_NAMED)
               : list;
}

static bool is_moving(const trf_job *job, int64_t term) {
    return trf_regression_of(job)->revealed.moving[term] != 0;
}

static bool is_constant(const trf_job *job, int64_t term) {
    return trf_regression_of(job)->revealed.constant[term] != 0;
}

static bool is_collinear(const trf_job *job, int64_t term) {
    return trf_regression_of(job)->revealed.determined[term] == 0 && !is_constant(job, term);
}

static bool is_unbounded(const trf_job *job, int64_t term) {
    const trf_regression_state *r = trf_regression_of(job);
    double error = exp(r->revealed.log_variances[term] / 2);
    if (r->terms[term].kind != TRF_TERM_NUMBER)
        error *= exp2(-r->revealed.exponents[term]);
    return trf_fit_of(job)->link != TRF_LINK_IDENTITY && r->revealed.determined[term] != 0 &&
           error > UNBOUNDED_ERROR;
}

static void add_note(trf_job *job, json_t *summary, bool (*holds)(const trf_job *, int64_t),
                     const char *text) {
    const char *list = list_terms(job, holds);
    if (list)
        trf_summary_note(summary, trf_job_text(job, "%s: %s", list, text));
}

static const char *flag_of(const trf_job *job, int64_t term) {
    if (is_constant(job, term))
        return "constant";
    if (is_collinear(job, term))
        return "collinear";
    return term && is_unbounded(job, term) ? "unbounded" : NULL;
}

/* In the columns' own units. */
static json_t *list_coefficients(trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    const trf_regression_state *r = trf_regression_of(job);
    const struct trf_revealed_regression *seen = &r->revealed;
    double unit = fit->link == TRF_LINK_IDENTITY ? exp2(*fit->target_exponent) : 1;
    double intercept = fit->link == TRF_LINK_IDENTITY ? *fit->target_centre
                       : fit->link == TRF_LINK_LOG    ? *fit->target_exponent * M_LN2
                                                      : 0;
    for (int64_t i = 1; i < r->term_count; i++)
        intercept -= seen->coefficients[i] / TRF_COEFFICIENT_SCALE * seen->centres[i];
    json_t *list = json_array();
    for (int64_t i = 0; i < r->term_count; i++) {
        double factor = unit * exp2(-seen->exponents[i]);
        double estimate = seen->coefficients[i] / TRF_COEFFICIENT_SCALE + (i ? 0 : intercept);
        double error = seen->determined[i] != 0 ? exp(seen->log_variances[i] / 2) : NAN;
        json_array_append_new(list, json_pack("{s:s, s:o, s:o, s:s*}", "name", name_of(job, i),
                                              "estimate", trf_summary_number(estimate * factor),
                                              "standard_error", trf_summary_number(error * factor),
                                              "flag", flag_of(job, i)));
    }
    return list;
}

trf_status trf_regression_check(trf_job *job) {
    const trf_regression_state *r = trf_regression_of(job);
    if (*r->revealed.unsettled == 0)
        return TRF_OK;
    const char *moving = list_terms(job, is_moving);
    return trf_fail(&job->error, TRF_ERROR_RANGE,
                    "the fit of '%s' did not converge in %" PRId64 " steps, and there is no "
                    "model: %s moved most. If they separate the outcomes, give --ridge 1 or "
                    "leave them out; else give more --steps",
                    trf_fit_of(job)->options.target, r->steps, moving ? moving : "the intercept");
}

trf_status trf_regression_summarize(trf_job *job, json_t *summary) {
    const trf_fit *fit = trf_fit_of(job);
    const trf_regression_state *r = trf_regression_of(job);
    json_object_set_new(summary, "steps", json_integer(r->steps));
    if (r->revealed.log_dispersion) {
        double units = fit->link == TRF_LINK_IDENTITY ? exp2(2 * *fit->target_exponent) : 1;
        json_object_set_new(summary, "dispersion",
                            trf_summary_number(exp(*r->revealed.log_dispersion) * units));
    }
    json_object_set_new(summary, "coefficients", list_coefficients(job));
    add_note(job, summary, is_constant, "constant, so the coefficient is 0.");
    add_note(
        job, summary, is_collinear,
        trf_job_text(job,
                     "collinear%s. The predictions hold, but these coefficients are one choice "
                     "of many and have no standard errors. Leave one out, or give --ridge.",
                     fit->link == TRF_LINK_IDENTITY ? "" : ", or separating the outcomes"));
    add_note(job, summary, is_unbounded,
             "hardly determined, as when a term separates the outcomes. Group rare categories, or "
             "raise --ridge.");
    return TRF_OK;
}
