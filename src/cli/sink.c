#include "cli/sink.h"

#include <string.h>

#include "cli/overflow.h"
#include "cli/source.h"

static cli_files all_outputs(const trf_model *model) {
    cli_files files = {.count = cli_model_count(model, trf_model_output)};
    files.items = cli_alloc(files.count, sizeof *files.items);
    for (size_t i = 0; i < files.count; i++) {
        const char *name = trf_model_output(model, i)->name;
        files.items[i] = (cli_file){.name = name, .path = name, .who = TRF_PARTY(1)};
    }
    return files;
}

trf_status cli_sinks_match(const trf_model *model, cli_files files, cli_sink **sinks, size_t *count,
                           trf_error *error) {
    if (files.count == 0)
        files = all_outputs(model);
    CLI_TRY(cli_model_check_names(model, trf_model_output, "output", files, error));
    *sinks = cli_alloc(cli_model_count(model, trf_model_output), sizeof **sinks);
    *count = 0;
    const trf_model_value *output;
    for (size_t index = 0; (output = trf_model_output(model, index)); index++) {
        cli_sink sink = {.name = output->name,
                         .index = index,
                         .dtype = output->dtype,
                         .files = cli_files_named(files, output->name)};
        for (size_t i = 0; i < sink.files.count; i++) {
            const cli_file *file = &sink.files.items[i];
            if (file->who == CLI_SHARED && sink.sharing)
                return cli_refuse(error, "'%s' can go to only one sharing", sink.name);
            if (file->who == CLI_SHARED)
                sink.sharing = file->path;
            sink.recipients |= file->who;
        }
        bool repeated = false; /* a model may list an output twice */
        for (size_t i = 0; i < *count; i++)
            repeated |= !strcmp((*sinks)[i].name, sink.name);
        if (sink.files.count && !repeated)
            (*sinks)[(*count)++] = sink;
    }
    return TRF_OK;
}

bool cli_writes(const cli_party *self, const cli_file *file) {
    return file->who == TRF_PUBLIC ? self->speaks : file->who & self->owns;
}

static trf_status check_sink(cli_party *self, cli_sink *sink, const char *seal_to) {
    for (size_t i = 0; i < sink->files.count; i++) {
        if (!cli_writes(self, &sink->files.items[i]))
            continue;
        trf_writer *trial = trf_writer_open(sink->files.items[i].path, sink->name, TRF_SHAPE(1),
                                            sink->dtype, self->error);
        if (!trial)
            return cli_failure(self->error);
        trf_writer_free(trial);
    }
    return sink->sharing ? cli_sharing_prepare(self, sink->sharing, seal_to, &sink->sealed_to)
                         : TRF_OK;
}

/* Only in a real job do the parties have folders of their own. */
static trf_status check_distinct(cli_party *self, cli_files files, cli_texts *seen) {
    for (size_t i = 0; i < files.count; i++) {
        const cli_file *file = &files.items[i];
        if (self->mode == CLI_CLUSTER && file->who != CLI_SHARED && !cli_writes(self, file))
            continue;
        for (size_t j = 0; j < seen->count; j++)
            if (strcmp(seen->items[j], file->path) == 0)
                return cli_refuse(self->error, "two outputs would be written to %s", file->path);
        cli_texts_add(seen, file->path);
    }
    return TRF_OK;
}

trf_status cli_sinks_check(cli_party *self, cli_sink *sinks, size_t count, const char *seal_to) {
    cli_texts seen = {0};
    for (size_t i = 0; i < count; i++) {
        CLI_TRY(check_distinct(self, sinks[i].files, &seen));
        CLI_TRY(check_sink(self, &sinks[i], seal_to));
    }
    return TRF_OK;
}

trf_status cli_sinks_propose(cli_party *self, const cli_sink *sinks, size_t count) {
    const char *text = "";
    for (size_t i = 0; i < count; i++)
        text = cli_format("%s %zu:%u:%d", text, sinks[i].index, sinks[i].recipients,
                          sinks[i].sharing != NULL);
    return cli_propose(self, "the outputs and their recipients", "%s", text);
}

static const char *shares_name(const cli_sink *sink) {
    return sink->recipients ? cli_format("%s#shared", sink->name) : sink->name;
}

void cli_sink_attach(cli_sink *sink, trf_tensor *x, int64_t rows) {
    sink->batch = trf_tensor_shape(x);
    sink->shape = rows ? cli_with_rows(sink->batch, rows) : sink->batch;
    sink->kind = trf_tensor_kind(x);
    trf_graph_layer(trf_tensor_graph(x), sink->name);
    if (sink->recipients)
        trf_output(x, sink->name, sink->recipients);
    if (sink->sharing)
        trf_output_shared(x, shares_name(sink));
}

static trf_status open_writers(cli_party *self, cli_sink *sink) {
    size_t planes = sink->sharing ? 2 : (sink->recipients & self->owns) != 0;
    sink->buffer = cli_alloc((size_t)trf_shape_count(sink->batch), planes * sizeof(uint64_t));
    sink->writers = cli_alloc(sink->files.count, sizeof *sink->writers);
    for (size_t i = 0; i < sink->files.count; i++) {
        if (!cli_writes(self, &sink->files.items[i]))
            continue;
        sink->writers[i] = trf_writer_open(sink->files.items[i].path, sink->name, sink->shape,
                                           sink->dtype, self->error);
        CLI_TRY(CLI_KEEP(sink->writers[i], trf_writer_free, self->error));
    }
    return TRF_OK;
}

static trf_status write_shares(cli_party *self, cli_sink *sink, trf_plan *plan, size_t kept) {
    size_t count = (size_t)trf_shape_count(sink->batch);
    uint64_t *words = sink->buffer;
    trf_shared_tensor tensor = {sink->name, sink->shape, sink->kind, 0};
    cli_kept *mark = cli_mark();
    CLI_TRY(trf_read_shares(plan, shares_name(sink), words, words + count, count,
                            &tensor.fraction_bits));
    cli_unwind(mark);
    if (!sink->share_writer)
        CLI_TRY(cli_sharing_create(self, sink->sharing,
                                   *TRF_SHARING(.tensors = &tensor, .tensor_count = 1),
                                   sink->sealed_to, sink->guarded, &sink->share_writer));
    return trf_share_writer_write(sink->share_writer, words, words + count, kept, self->error);
}

/* It does the same work after a failure, whose place the peers could otherwise time. */
static void write_values(cli_party *self, cli_sink *sink, trf_plan *plan, size_t kept) {
    size_t count = (size_t)trf_shape_count(sink->batch);
    trf_status status = trf_read(plan, sink->name, TRF_F64, sink->buffer, count);
    sink->overflowed |= status == TRF_ERROR_RANGE;
    if (status != TRF_OK)
        cli_record(&sink->failure, status, "%s", trf_party_error(self->party)->message);
    for (size_t i = 0; i < sink->files.count; i++) {
        trf_error error = {0};
        if (sink->writers[i] && trf_writer_write(sink->writers[i], sink->buffer, kept, &error))
            cli_record(&sink->failure, error.status, "%s", error.message);
    }
}

trf_status cli_sink_write(cli_party *self, cli_sink *sink, trf_plan *plan, int64_t rows) {
    if (!sink->writers)
        CLI_TRY(open_writers(self, sink));
    size_t kept = (size_t)(rows ? rows * cli_row_size(sink->batch) : trf_shape_count(sink->batch));
    if (sink->recipients & self->owns)
        write_values(self, sink, plan, kept);
    return sink->sharing ? write_shares(self, sink, plan, kept) : TRF_OK;
}

trf_status cli_sinks_end(cli_party *self, cli_sink *sinks, size_t count, trf_plan *plan) {
    for (size_t i = 0; i < count; i++)
        if (sinks[i].guarded)
            CLI_TRY(cli_overflow_write(plan, sinks[i].share_writer, self->error));
    return TRF_OK;
}

trf_status cli_sink_status(cli_party *self, const cli_sink *sink) {
    const trf_error *failure = &sink->failure;
    if (sink->overflowed)
        return cli_fail(self->error, TRF_ERROR_RANGE,
                        "'%s' is not a result: a value left its range. %s", sink->name,
                        sink->remedy);
    return failure->status ? cli_fail(self->error, failure->status, "%s", failure->message)
                           : TRF_OK;
}

trf_status cli_sinks_commit(cli_party *self, cli_sink *sinks, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (sinks[i].share_writer)
            CLI_TRY(trf_share_writer_commit(sinks[i].share_writer, self->error));
    for (size_t i = 0; i < count; i++)
        CLI_TRY(cli_sink_status(self, &sinks[i]));
    for (const cli_sink *sink = sinks; sink < sinks + count; sink++)
        for (size_t i = 0; sink->writers && i < sink->files.count; i++)
            if (sink->writers[i])
                CLI_TRY(trf_writer_commit(sink->writers[i], self->error));
    return TRF_OK;
}
