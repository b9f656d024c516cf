/* Opening a source's files, checking them, and settling its shape among the parties. */
#include "cli/source.h"

#include <inttypes.h>
#include <math.h>
#include <sodium.h>

void cli_input_options(cli_syntax *syntax, cli_inputs_spec *spec) {
    spec->files.latest = &spec->latest;
    spec->join.words = "rows|columns";
    cli_option(syntax, "input", "[NAME=]FILE[@WHO]",
               "data for one of the model's inputs (default: party 1's)", cli_parse_files,
               &spec->files);
    cli_option(syntax, "join", "rows|columns", "how several files make one input (default rows)",
               cli_parse_choice, &spec->join);
}

int64_t cli_rows(trf_shape shape) {
    return shape.rank ? shape.dims[0] : 1;
}

trf_shape cli_with_rows(trf_shape shape, int64_t rows) {
    if (shape.rank)
        shape.dims[0] = rows;
    return shape;
}

int64_t cli_row_size(trf_shape shape) {
    return trf_shape_count(cli_with_rows(shape, 1));
}

/* ---- Shapes ---- */

/* A vector joins as a table of one column. */
static trf_shape as_table(trf_shape shape) {
    return shape.rank < 2 ? TRF_SHAPE(cli_rows(shape), 1) : shape;
}

static trf_status join_shapes(cli_source *source, trf_shape *joined, trf_error *error) {
    const cli_part *first = &source->parts[0];
    *joined = first->shape;
    int axis = source->by_columns;
    for (size_t i = 1; i < source->part_count; i++) {
        cli_part *part = &source->parts[i];
        trf_shape next = part->shape;
        if (source->by_columns || next.rank != joined->rank || next.rank == 0) {
            *joined = as_table(*joined);
            next = as_table(next);
        }
        part->first_row = source->by_columns ? 0 : joined->dims[0];
        joined->dims[axis] += next.dims[axis];
        next.dims[axis] = joined->dims[axis];
        if (!trf_shape_equal(*joined, next))
            return cli_refuse(error, "%s is %s and %s is %s: they cannot be joined by %s",
                              first->file.path, trf_shape_text(first->shape).text, part->file.path,
                              trf_shape_text(part->shape).text,
                              source->by_columns ? "columns" : "rows; see --join");
    }
    if (trf_shape_count(*joined) < 0)
        return cli_refuse(error, "'%s' has more than %" PRId64 " elements", source->wanted.name,
                          TRF_MAX_ELEMENTS);
    return TRF_OK;
}

static bool rows_match(trf_shape data, trf_shape wanted) {
    for (int i = 1; i < wanted.rank; i++)
        if (wanted.dims[i] >= 0 && wanted.dims[i] != data.dims[i])
            return false;
    return true;
}

/* Gives a table's rows the wanted shape, in which one dimension may be open. */
static bool reshape_rows(trf_shape table, trf_shape wanted, trf_shape *fitted) {
    *fitted = cli_with_rows(wanted, cli_rows(table));
    int64_t left = cli_row_size(table), *open = NULL;
    for (int i = 1; i < wanted.rank; i++) {
        if (wanted.dims[i] < 0 && !open)
            open = &fitted->dims[i];
        else if (wanted.dims[i] <= 0 || left % wanted.dims[i])
            return false;
        else
            left /= wanted.dims[i];
    }
    if (open)
        *open = left;
    return trf_shape_count(*fitted) == trf_shape_count(table);
}

trf_status cli_source_join(cli_source *source, trf_error *error) {
    trf_shape data, wanted = source->wanted.shape;
    CLI_TRY(join_shapes(source, &data, error));
    source->shape = data;
    if (wanted.rank < 0 || (wanted.rank == data.rank && rows_match(data, wanted)))
        return TRF_OK;
    if (wanted.rank != data.rank && data.rank <= 2 && reshape_rows(data, wanted, &source->shape))
        return TRF_OK;
    const char *files =
        source->part_count == 1
            ? source->parts[0].file.path
            : cli_format("the join by %s of its %zu files", source->by_columns ? "columns" : "rows",
                         source->part_count);
    return cli_refuse(error, "'%s' must have the shape %s, but %s has the shape %s",
                      source->wanted.name, trf_shape_text(wanted).text, files,
                      trf_shape_text(data).text);
}

/* ---- Values ---- */

static trf_status refuse_value(const cli_party *self, const cli_part *part, trf_kind kind,
                               int64_t index, double value) {
    trf_shape position = part->shape;
    for (int i = position.rank - 1; i >= 0; i--) {
        position.dims[i] = index % part->shape.dims[i];
        index /= part->shape.dims[i];
    }
    int precision = self->options.precision;
    bool fraction = kind == TRF_INTEGER && value != floor(value);
    const char *problem = isnan(value)      ? "NaN, not a number"
                          : isinf(value)    ? "infinite"
                          : kind == TRF_BIT ? "neither 0 nor 1"
                          : fraction        ? "not a whole number"
                                            : cli_format("out of range: the limit at a "
                                                                "precision of %d bits is 2^%d",
                                                         precision, 60 - 2 * precision);
    return cli_fail(self->error, TRF_ERROR_RANGE, "%s: the value at %s is %s", part->file.path,
                    trf_shape_text(position).text, problem);
}

static bool fits(double value, trf_kind kind, double limit) {
    if (kind == TRF_BIT)
        return value == 0 || value == 1;
    return fabs(value) <= limit && (kind == TRF_REAL || value == floor(value));
}

/* Reads the file through, so that a bad value in its last row stops the job before it starts. */
static trf_status check_values(const cli_party *self, cli_part *part, trf_kind kind) {
    enum { CHUNK = 1 << 14 };
    cli_kept *mark = cli_mark();
    int64_t rows = cli_rows(part->shape), columns = cli_row_size(part->shape);
    int64_t step = columns < CHUNK ? CHUNK / columns : 1;
    double *values = cli_alloc((size_t)(step * columns), sizeof *values);
    double limit = ldexp(1, 60 - 2 * self->options.precision);
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof part->digest);
    for (int64_t row = 0; row < rows; row += step) {
        int64_t taken = rows - row < step ? rows - row : step, count = taken * columns;
        CLI_TRY(trf_reader_read(part->reader, row, taken, values, self->error));
        for (int64_t i = 0; i < count; i++)
            if (!fits(values[i], kind, limit))
                return refuse_value(self, part, kind, row * columns + i, values[i]);
        if (part->file.who == TRF_PUBLIC)
            crypto_generichash_update(&hash, (const void *)values, (size_t)count * sizeof *values);
    }
    crypto_generichash_final(&hash, part->digest, sizeof part->digest);
    cli_unwind(mark);
    return TRF_OK;
}

/* ---- Opening ---- */

static trf_status open_shares(cli_party *self, const trf_model_value *wanted, cli_part *part) {
    CLI_TRY(cli_sharing_open(self, part->file.path, &part->shares));
    bool only = trf_share_reader_sharing(part->shares)->tensor_count == 1;
    part->tensor = trf_share_reader_find(part->shares, only ? NULL : wanted->name, self->error);
    if (!part->tensor)
        return cli_failure(self->error);
    if (part->tensor->kind < wanted->kind)
        return cli_refuse(self->error, "'%s' takes %s, but the sharing %s holds %s", wanted->name,
                          wanted->kind == TRF_BIT ? "bits" : "integers", part->file.path,
                          part->tensor->kind == TRF_REAL ? "real numbers" : "integers");
    part->shape = part->tensor->shape;
    return TRF_OK;
}

trf_status cli_source_open(cli_party *self, const trf_model_value *wanted, cli_files files,
                           bool by_columns, cli_source *source) {
    *source = (cli_source){.wanted = *wanted,
                           .by_columns = by_columns,
                           .parts = cli_alloc(files.count, sizeof *source->parts),
                           .part_count = files.count};
    if (files.count == 0)
        return cli_refuse(self->error, "there is no data for '%s': give --input %s=FILE",
                          wanted->name, wanted->name);
    bool all_open = true;
    for (size_t i = 0; i < files.count; i++) {
        cli_part *part = &source->parts[i];
        part->file = files.items[i];
        part->input = files.count == 1 ? wanted->name : cli_format("%s#%zu", wanted->name, i + 1);
        if (part->file.who == CLI_SHARED) {
            CLI_TRY(open_shares(self, wanted, part));
        } else if (part->file.who & self->owns) {
            CLI_TRY(cli_file_open(&part->file, &part->reader, self->error));
            part->shape = trf_reader_shape(part->reader);
        } else {
            all_open = false;
        }
    }
    if (all_open)
        CLI_TRY(cli_source_join(source, self->error));
    for (size_t i = 0; i < files.count; i++)
        if (source->parts[i].reader)
            CLI_TRY(check_values(self, &source->parts[i], wanted->kind));
    return TRF_OK;
}

trf_status cli_inputs_open(cli_party *self, const trf_model *model, const cli_inputs_spec *spec,
                           cli_source **sources, size_t *count) {
    CLI_TRY(cli_model_check_names(model, trf_model_input, "input", spec->files, self->error));
    *count = cli_model_count(model, trf_model_input);
    *sources = cli_alloc(*count, sizeof **sources);
    for (size_t i = 0; i < *count; i++) {
        const trf_model_value *input = trf_model_input(model, i);
        CLI_TRY(cli_source_open(self, input, cli_files_named(spec->files, input->name),
                                spec->join.index == 1, &(*sources)[i]));
    }
    return TRF_OK;
}

/* ---- Settling ---- */

static trf_status propose_part(cli_party *self, const cli_part *part) {
    if (part->shares)
        return cli_sharing_propose(self, part->file.path, part->shares);
    if (part->file.who != TRF_PUBLIC)
        return TRF_OK;
    CLI_TRY(cli_propose(self, cli_format("the shape of the public %s", part->file.path), "%s",
                        trf_shape_text(part->shape).text));
    return trf_party_propose(self->party, cli_format("what the public %s holds", part->file.path),
                             part->digest, sizeof part->digest);
}

static trf_status propose_source(cli_party *self, const cli_source *source) {
    char *owners = cli_alloc(source->part_count + 1, 1);
    for (size_t i = 0; i < source->part_count; i++)
        owners[i] = (char)('0' + source->parts[i].file.who);
    CLI_TRY(cli_propose(self, cli_format("the owners of '%s' or their join", source->wanted.name),
                        "%s %d", owners, source->part_count > 1 && source->by_columns));
    for (size_t i = 0; i < source->part_count; i++)
        CLI_TRY(propose_part(self, &source->parts[i]));
    return TRF_OK;
}

/* A shape as its owner tells it. */
typedef struct told_shape {
    int64_t rank, dims[TRF_MAX_RANK];
} told_shape;

static trf_status take_shape(cli_party *self, const told_shape *told, cli_part *part) {
    part->shape.rank = (int)told->rank;
    for (int i = 0; i < TRF_MAX_RANK; i++)
        part->shape.dims[i] = told->dims[i];
    if (trf_shape_count(part->shape) < 0)
        return cli_fail(self->error, TRF_ERROR_PEER, "party %d gave an impossible shape for %s",
                        __builtin_ctz(part->file.who), part->file.path);
    return TRF_OK;
}

/* Each party has a row of shapes, in which it fills in those of its own files. */
static trf_status gather_shapes(cli_party *self, cli_part **parts, size_t count) {
    told_shape *told = cli_alloc(3 * count, sizeof *told);
    told_shape *own = told + (size_t)self->number * count;
    for (size_t i = 0; i < count; i++) {
        own[i].rank = parts[i]->shape.rank;
        for (int axis = 0; axis < parts[i]->shape.rank; axis++)
            own[i].dims[axis] = parts[i]->shape.dims[axis];
    }
    CLI_TRY(trf_party_gather(self->party, told, count * sizeof *told));
    for (size_t i = 0; i < count; i++) {
        size_t owner = (size_t)__builtin_ctz(parts[i]->file.who);
        if (!parts[i]->reader)
            CLI_TRY(take_shape(self, &told[owner * count + i], parts[i]));
    }
    return TRF_OK;
}

trf_status cli_sources_settle(cli_party *self, cli_source *sources, size_t count) {
    cli_part **owned = NULL;
    size_t owned_count = 0;
    for (cli_source *source = sources; source < sources + count; source++) {
        CLI_TRY(propose_source(self, source));
        for (cli_part *part = source->parts; part < source->parts + source->part_count; part++)
            if (!part->shares && part->file.who != TRF_PUBLIC) {
                owned = cli_grow(owned, owned_count, sizeof(cli_part *));
                owned[owned_count++] = part;
            }
    }
    CLI_TRY(gather_shapes(self, owned, owned_count));
    for (size_t i = 0; i < count; i++)
        CLI_TRY(cli_source_join(&sources[i], self->error));
    return TRF_OK;
}
