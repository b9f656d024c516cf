/* The joint table's columns, categories and classes, from its owners' outlines. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "formats/csv_cell.h"
#include "tables/table.h"

/* What the parts say of one column. */
typedef struct findings {
    const trf_table_part *with_numbers, *with_texts;
    double values[2]; /* its different numbers, in order, unless it has `more` */
    int value_count;
    bool more;
    const trf_table_part *stranger; /* has two texts or more, and none of the earlier parts' */
} findings;

static size_t position_of(const trf_joint_table *table, const char *name) {
    size_t at = 0;
    while (at < table->column_count && strcmp(table->columns[at].name, name) != 0)
        at++;
    return at;
}

trf_status trf_table_find(trf_job *job, const trf_joint_table *table, const char *name,
                          const char *option, size_t *column) {
    *column = position_of(table, name);
    if (*column < table->column_count)
        return TRF_OK;
    for (size_t i = 0; i < table->column_count; i++)
        if (trf_cell_is_like(table->columns[i].name, name))
            return trf_job_refuse(job, "%s: no table has a column '%s', but there is '%s'", option,
                                  name, table->columns[i].name);
    return trf_job_refuse(job, "%s: no table has a column '%s'", option, name);
}

static const char *text_of(const json_t *value) {
    return trf_text_or_empty(json_string_value(value));
}

static int category_of(const trf_column *column, const char *text) {
    int at = 0;
    while (at < column->category_count && strcmp(column->categories[at], text) < 0)
        at++;
    return at;
}

static trf_status add_category(trf_job *job, trf_column *column, const char *text) {
    if (!column->categories)
        TRF_JOB_ALLOCATE(job, column->categories, TRF_MAX_CATEGORIES);
    int at = category_of(column, text);
    if (at < column->category_count && strcmp(column->categories[at], text) == 0)
        return TRF_OK;
    if (column->category_count == TRF_MAX_CATEGORIES)
        return trf_job_refuse(job, "column '%s' has more than %d categories in all", column->name,
                              TRF_MAX_CATEGORIES);
    for (int i = column->category_count++; i > at; i--)
        column->categories[i] = column->categories[i - 1];
    column->categories[at] = trf_job_text(job, "%s", text);
    return TRF_OK;
}

static void add_value(findings *found, double value) {
    int count = found->value_count;
    if ((count > 0 && value == found->values[0]) || (count > 1 && value == found->values[1]))
        return;
    if (count == 2) {
        found->more = true;
        return;
    }
    found->values[1] = count ? fmax(found->values[0], value) : value;
    found->values[0] = count ? fmin(found->values[0], value) : value;
    found->value_count++;
}

static trf_status add_contents(trf_job *job, const trf_table_part *part, const json_t *told,
                               trf_column *column, findings *found) {
    const json_t *texts = json_object_get(told, "texts"), *values = json_object_get(told, "values");
    column->has_gaps |= json_is_true(json_object_get(told, "gaps"));
    size_t earlier = (size_t)column->category_count, own = json_array_size(texts);
    for (size_t i = 0; i < own; i++) {
        found->with_texts = part;
        TRF_TRY(add_category(job, column, text_of(json_array_get(texts, i))));
    }
    if (earlier > 1 && own > 1 && (size_t)column->category_count == earlier + own)
        found->stranger = part;
    if (json_is_true(json_object_get(told, "numbers"))) {
        found->with_numbers = part;
        found->more |= !values;
    }
    for (size_t i = 0; i < json_array_size(values); i++)
        add_value(found, json_number_value(json_array_get(values, i)));
    if (found->with_numbers && found->with_texts)
        return trf_job_refuse(job,
                              "column '%s' is text in %s and numbers in %s: if those are "
                              "categories too, list it in --text after that file",
                              column->name, found->with_texts->file->label,
                              found->with_numbers->file->label);
    return TRF_OK;
}

static trf_status refuse_lack(trf_job *job, const char *name, const trf_table_part *with,
                              const trf_table_part *without) {
    return trf_job_refuse(job,
                          "%s has a column '%s' and %s has none, so they cannot be joined by rows; "
                          "see --join and --except",
                          with->file->label, name, without->file->label);
}

static trf_status add_part(trf_job *job, trf_joint_table *table, trf_table_part *part,
                           findings *found) {
    const json_t *columns = json_object_get(part->outline, "columns");
    bool stacks = table->request.join == TRF_JOIN_ROWS && part != table->parts;
    if (!trf_shape_equal(part->file->shape, TRF_SHAPE(part->rows)))
        return trf_fail(&job->error, TRF_ERROR_PEER, "the owner of %s gave two sizes for it",
                        part->file->label);
    TRF_JOB_ALLOCATE(job, part->joined, TRF_MAX_TABLE_COLUMNS);
    if (!part->file->held)
        TRF_JOB_ALLOCATE(job, part->own, json_array_size(columns));
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *told = json_array_get(columns, i);
        const char *name = text_of(json_object_get(told, "name"));
        size_t at = position_of(table, name);
        bool is_new = at == table->column_count;
        if (stacks && is_new)
            return refuse_lack(job, name, part, table->parts);
        if (!is_new && (!stacks || part->joined[at]))
            return trf_job_refuse(job,
                                  "%s has a column '%s' that is there already. If it names the "
                                  "rows give --id, and else --except",
                                  part->file->label, name);
        if (at == TRF_MAX_TABLE_COLUMNS)
            return trf_job_refuse(job, "the tables have more than %d columns in all",
                                  TRF_MAX_TABLE_COLUMNS);
        if (is_new)
            table->columns[table->column_count++].name = trf_job_text(job, "%s", name);
        part->joined[at] = &part->own[i];
        TRF_TRY(add_contents(job, part, told, &table->columns[at], &found[at]));
    }
    for (size_t at = 0; stacks && at < table->column_count; at++)
        if (!part->joined[at])
            return refuse_lack(job, table->columns[at].name, table->parts, part);
    return TRF_OK;
}

static void count_categories_alike(const trf_table_part *part, const trf_part_cells *own,
                                   const trf_column *column) {
    double joint[TRF_MAX_CATEGORIES];
    for (size_t i = 0; i < own->seen.count; i++)
        joint[i] = category_of(column, own->seen.items[i]);
    for (int64_t row = 0; own->seen.count && row < part->rows; row++)
        if (!isnan(own->cells[row]))
            own->cells[row] = joint[(size_t)own->cells[row]];
}

/* Past any spaces, tabs, line breaks and no-break spaces. */
static const char *past_spaces(const char *text) {
    for (;;) {
        text += strspn(text, " \t\r\n");
        if (strncmp(text, "\xc2\xa0", 2) != 0)
            return text;
        text += 2;
    }
}

/* Whether they differ only in spaces and in the case of ASCII letters. */
static bool look_alike(const char *one, const char *other) {
    for (;; one++, other++) {
        one = past_spaces(one);
        other = past_spaces(other);
        if (!*one || !trf_cell_is_like((char[]){*one, 0}, (char[]){*other, 0}))
            return !*one && !*other;
    }
}

/* Owners often write one category in two ways, such as Yes and yes, or Y and yes. */
static void note_spellings(trf_job *job, const trf_column *column, const findings *found) {
    const char *const *texts = column->categories, *note = NULL;
    if (found->stranger)
        note =
            trf_job_text(job, "%s has none of the categories of '%s' that the files before it have",
                         found->stranger->file->label, column->name);
    for (int i = 0; i < column->category_count; i++)
        for (int j = 0; j < i; j++)
            if (look_alike(texts[j], texts[i]))
                note = trf_job_text(job, "'%s' has both '%s' and '%s' as categories", column->name,
                                    texts[j], texts[i]);
    if (note)
        trf_job_tell(job, TRF_MESSAGE_NOTE,
                     trf_job_text(job, "%s. What means the same must be written the same.", note));
}

/* ---- The target ---- */

static bool names_class(const char *given, const trf_column *target, const findings *found, int i) {
    double number;
    if (found->with_texts)
        return strcmp(given, target->categories[i]) == 0;
    return trf_cell_number(given, '.', &number) && number == found->values[i];
}

static trf_status settle_classes(trf_job *job, trf_joint_table *table, const findings *found) {
    const trf_table_request *request = &table->request;
    trf_column *target = &table->columns[table->target];
    if (found->more && request->task != TRF_TASK_CLASSIFY)
        return request->positive
                   ? trf_job_refuse(job, "--positive: '%s' is not two classes", target->name)
                   : TRF_OK;
    if (found->more || target->category_count > 2)
        return trf_job_refuse(job, "the target '%s' has more than two classes", target->name);
    if (found->with_numbers) {
        TRF_JOB_ALLOCATE(job, target->categories, 2);
        for (int i = 0; i < found->value_count; i++)
            target->categories[target->category_count++] =
                trf_job_text(job, "%.15g", found->values[i]);
    }
    if (target->category_count < 2)
        return trf_job_refuse(job, "the target '%s' has one class only", target->name);
    int positive = request->positive && names_class(request->positive, target, found, 0) ? 0 : 1;
    if (request->positive && !names_class(request->positive, target, found, positive))
        return trf_job_refuse(
            job, "--positive: the classes of '%s' are '%s' and '%s', and not '%s'", target->name,
            target->categories[0], target->categories[1], request->positive);
    double cell_of_positive = found->with_numbers ? found->values[positive] : positive;
    const char *classes[2] = {target->categories[!positive], target->categories[positive]};
    memcpy((void *)target->categories, (const void *)classes, sizeof classes);
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++) {
        double *cells = trf_part_cells_of(p, table->target);
        for (int64_t row = 0; cells && row < p->rows; row++)
            cells[row] = cells[row] == cell_of_positive;
    }
    return TRF_OK;
}

/* ---- The rows ---- */

/* Each row is held out with the chance that leaves the right number for the rows after it. */
static trf_status hold_out(trf_job *job, trf_joint_table *table) {
    TRF_JOB_ALLOCATE(job, table->held_out, table->rows);
    if (table->request.holdout == 0)
        return TRF_OK;
    int64_t left = table->held_out_count = llround(table->request.holdout * (double)table->rows);
    if (left < 1 || left >= table->rows)
        return trf_job_refuse(job, "--holdout leaves none of the %" PRId64 " rows on one side",
                              table->rows);
    uint64_t *draws;
    TRF_JOB_ALLOCATE(job, draws, table->rows);
    uint8_t seed[randombytes_SEEDBYTES] = {0};
    memcpy(seed, &table->seed, sizeof table->seed);
    randombytes_buf_deterministic(draws, (size_t)table->rows * sizeof *draws, seed);
    for (int64_t row = 0; row < table->rows; row++) {
        table->held_out[row] = draws[row] % (uint64_t)(table->rows - row) < (uint64_t)left;
        left -= table->held_out[row];
    }
    return TRF_OK;
}

trf_status trf_table_join(trf_job *job, trf_joint_table *table) {
    findings *found;
    TRF_JOB_ALLOCATE(job, found, TRF_MAX_TABLE_COLUMNS);
    TRF_JOB_ALLOCATE(job, table->columns, TRF_MAX_TABLE_COLUMNS);
    for (trf_table_part *p = table->parts; p < table->parts + table->part_count; p++) {
        TRF_TRY(add_part(job, table, p, found));
        table->rows = trf_most(table->rows, p->file->first_row + p->rows);
    }
    if (table->rows > TRF_MAX_TABLE_ROWS)
        return trf_job_refuse(job, "the tables have more than %d rows in all", TRF_MAX_TABLE_ROWS);
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++)
        for (size_t at = 0; at < table->column_count; at++)
            if (trf_part_cells_of(p, at))
                count_categories_alike(p, p->joined[at], &table->columns[at]);
    for (size_t at = 0; at < table->column_count; at++)
        note_spellings(job, &table->columns[at], &found[at]);
    if (table->request.target) {
        TRF_TRY(trf_table_find(job, table, table->request.target, "--target", &table->target));
        TRF_TRY(settle_classes(job, table, &found[table->target]));
    }
    return hold_out(job, table);
}
