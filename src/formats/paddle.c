/* PaddleFL's NAME.part<i> has no header. It is a run of records, each party i's first words for the
 * record and then its second, with 16 fraction bits. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "formats/sealed.h"
#include "formats/share_file.h"

enum { FRACTION_BITS = 16, WORD = sizeof(uint64_t) };

typedef struct part_path {
    char text[PATH_MAX + 1]; /* a name that is cut short is still too long to open */
} part_path;

static part_path path_of(const char *name, int party) {
    part_path path;
    (void)snprintf(path.text, sizeof path.text, "%s.part%d", name, party);
    return path;
}

/* How many elements from `element` on fit a block and lie in one record. */
static size_t step_at(size_t element, size_t record) {
    return trf_share_step(record - element % record);
}

/* Where that element's first word is. Its second is `record` words further. */
static uint64_t offset_of(size_t element, size_t record) {
    return (element / record * 2 * record + element % record) * WORD;
}

typedef struct importer {
    trf_input_file parts[3];
    trf_share_writers writers;
    trf_share_block block;
    trf_share_held held;
} importer;

static trf_status open_parts(importer *im, const char *name, trf_parties parties, uint64_t *bytes,
                             trf_error *error) {
    const trf_input_file *previous = NULL;
    for (int party = 0; party < 3; party++) {
        if (!(parties & TRF_PARTY(party)))
            continue;
        trf_input_file *part = &im->parts[party];
        TRF_TRY(trf_input_file_open(part, path_of(name, party).text, error));
        if (previous && previous->size != part->size)
            return trf_fail(error, TRF_ERROR_INPUT, "%s and %s differ in length", previous->path,
                            part->path);
        previous = part;
        *bytes = part->size;
    }
    return TRF_OK;
}

static trf_status find_shape(const char *name, uint64_t bytes, const trf_paddle_options *options,
                             trf_shape *shape, trf_error *error) {
    trf_shape record = *shape = options->record;
    if (trf_shape_count(record) < 0 || (record.rank == TRF_MAX_RANK && !options->single))
        return trf_fail(error, TRF_ERROR_INPUT, "%s is not a shape that a record can have",
                        trf_shape_text(record).text);
    uint64_t record_bytes = 2 * WORD * (uint64_t)trf_shape_count(record);
    if (bytes == 0 || bytes % record_bytes || (options->single && bytes != record_bytes))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "a part of %s has %" PRIu64 " bytes, which is not %s of shape %s (%" PRIu64
                        " bytes)",
                        name, bytes, options->single ? "one record" : "a whole number of records",
                        trf_shape_text(record).text, record_bytes);
    if (!options->single) {
        *shape = (trf_shape){record.rank + 1, {(int64_t)(bytes / record_bytes)}};
        memcpy(shape->dims + 1, record.dims, (size_t)record.rank * sizeof *record.dims);
    }
    return TRF_OK;
}

static trf_status import_block(importer *im, uint64_t offset, size_t record, size_t count,
                               trf_error *error) {
    trf_parties known = 0;
    for (int party = 0; party < 3; party++) {
        const trf_input_file *part = &im->parts[party];
        if (!part->path)
            continue;
        TRF_TRY(trf_input_file_read(part, offset, im->held.first, count * WORD, error));
        TRF_TRY(trf_input_file_read(part, offset + record * WORD, im->held.second, count * WORD,
                                    error));
        int other = trf_share_block_merge(&im->block, known, party, &im->held, count);
        if (other >= 0)
            return trf_fail(error, TRF_ERROR_INPUT,
                            "%s and %s disagree on shares that both should hold: they come from "
                            "different sharings, or the record's shape is another",
                            im->parts[other].path, part->path);
        known |= TRF_PARTY(party);
    }
    return trf_share_writers_write(&im->writers, &im->block, count, error);
}

static trf_status import_parts(importer *im, const char *paddle_name, const char *name,
                               const trf_cluster *cluster, const trf_paddle_options *options,
                               trf_error *error) {
    if (!options || options->size != sizeof *options || options->parties > TRF_PUBLIC)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "the options must start from TRF_PADDLE_OPTIONS, with parties 0 to 2");
    trf_parties parties = options->parties ? options->parties : TRF_PUBLIC;
    if (parties != TRF_PUBLIC && !options->label)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "parties that convert their own parts need a common label for the sharing");
    uint64_t bytes = 0;
    TRF_TRY(open_parts(im, paddle_name, parties, &bytes, error));
    trf_shared_tensor tensor = {.name = options->tensor ? options->tensor : "data",
                                .fraction_bits = FRACTION_BITS};
    TRF_TRY(find_shape(paddle_name, bytes, options, &tensor.shape, error));
    trf_sharing *sharing = TRF_SHARING(.tensors = &tensor, .tensor_count = 1);
    TRF_TRY(trf_sodium_start(error));
    if (options->label)
        crypto_generichash(sharing->id, sizeof sharing->id, (const uint8_t *)options->label,
                           strlen(options->label), NULL, 0);
    else
        randombytes_buf(sharing->id, sizeof sharing->id);
    TRF_TRY(trf_share_writers_open(&im->writers, name, sharing, cluster, parties, error));
    size_t record = (size_t)trf_shape_count(options->record);
    for (size_t done = 0; done < bytes / (2 * WORD); done += step_at(done, record))
        TRF_TRY(import_block(im, offset_of(done, record), record, step_at(done, record), error));
    return trf_share_writers_commit(&im->writers, error);
}

trf_status trf_paddle_import(const char *paddle_name, const char *name, const trf_cluster *cluster,
                             const trf_paddle_options *options, trf_error *error) {
    importer *im = calloc(1, sizeof *im);
    if (!im)
        return trf_fail_memory(error);
    trf_status status = import_parts(im, paddle_name, name, cluster, options, error);
    trf_share_writers_close(&im->writers);
    for (int party = 0; party < 3; party++)
        trf_input_file_close(&im->parts[party]);
    trf_free_secret(im, sizeof *im);
    return status;
}

typedef struct exporter {
    trf_draft parts[3];
    trf_share_block block;
} exporter;

/* Adding fraction bits is linear, so each share does it alone. Dropping some takes the value. */
static void rescale(trf_share_block *block, size_t count, int fraction_bits) {
    int dropped = fraction_bits - FRACTION_BITS;
    if (dropped <= 0) {
        for (int word = 0; word < 3; word++)
            for (size_t i = 0; i < count; i++)
                block->words[word][i] <<= -dropped;
        return;
    }
    uint64_t half = (uint64_t)1 << (dropped - 1);
    for (size_t i = 0; i < count; i++)
        block->words[2][i] =
            (uint64_t)((int64_t)((uint64_t)trf_share_block_value(block, i) + half) >> dropped);
    trf_share_block_split(block, count);
}

static trf_status export_block(exporter *ex, uint64_t offset, size_t record, size_t count,
                               trf_error *error) {
    for (int party = 0; party < 3; party++) {
        FILE *stream = ex->parts[party].stream;
        for (int plane = 0; stream && plane < 2; plane++) {
            /* Records that fit a block are written in order. A seek fails only if its flush does.
             */
            if (record > TRF_SHARE_BLOCK)
                (void)fseeko(stream, (off_t)(offset + (size_t)plane * record * WORD), SEEK_SET);
            (void)fwrite(ex->block.words[(party + plane) % 3], WORD, count, stream);
            if (ferror(stream))
                return trf_draft_commit(&ex->parts[party], error);
        }
    }
    return TRF_OK;
}

/* All are synced first, so that a full disk does not leave a mix of old and new parts. */
static trf_status commit_parts(exporter *ex, trf_error *error) {
    for (int party = 0; party < 3; party++)
        if (ex->parts[party].stream)
            TRF_TRY(trf_draft_sync(&ex->parts[party], error));
    for (int party = 0; party < 3; party++)
        if (ex->parts[party].stream)
            TRF_TRY(trf_draft_commit(&ex->parts[party], error));
    return TRF_OK;
}

static trf_status export_parts(exporter *ex, trf_share_reader *const *readers, size_t reader_count,
                               const char *name, bool single, const char *paddle_name,
                               trf_error *error) {
    const trf_shared_tensor *tensor;
    TRF_TRY(trf_share_readers_match(readers, reader_count, name, &tensor, error));
    bool anew = tensor->fraction_bits > FRACTION_BITS;
    if (anew && reader_count < 2)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "'%s' has %d fraction bits and PaddleFL has 16: rounding it takes two "
                        "parties' files",
                        tensor->name, tensor->fraction_bits);
    for (size_t i = 0; i < (anew ? 3 : reader_count); i++) {
        int party = anew ? (int)i : trf_share_reader_party(readers[i]);
        TRF_TRY(trf_draft_open(&ex->parts[party], path_of(paddle_name, party).text, 0600, error));
    }
    size_t count = (size_t)trf_shape_count(tensor->shape);
    size_t record = single || !tensor->shape.rank ? count : count / (size_t)tensor->shape.dims[0];
    for (size_t done = 0, step; done < count; done += step) {
        step = step_at(done, record);
        TRF_TRY(trf_share_readers_read(readers, reader_count, tensor->name, (int64_t)done, step,
                                       &ex->block, error));
        rescale(&ex->block, step, tensor->fraction_bits);
        TRF_TRY(export_block(ex, offset_of(done, record), record, step, error));
    }
    return commit_parts(ex, error);
}

trf_status trf_paddle_export(trf_share_reader *const *readers, size_t reader_count,
                             const char *tensor, bool single, const char *paddle_name,
                             trf_error *error) {
    exporter *ex = calloc(1, sizeof *ex);
    if (!ex)
        return trf_fail_memory(error);
    trf_status status = export_parts(ex, readers, reader_count, tensor, single, paddle_name, error);
    for (int party = 0; party < 3; party++)
        trf_draft_abandon(&ex->parts[party]);
    trf_free_secret(ex, sizeof *ex);
    return status;
}
