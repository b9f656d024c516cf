#include "onnx/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/file.h"

enum { SPARE_BYTES = 1 << 29, FORGET_BYTES = 1 << 22, BLOCK_OVERHEAD = 48 };

typedef union header {
    size_t bytes;
    max_align_t alignment;
} header;

void *trf_wire_alloc(size_t bytes, trf_error *error) {
    header *block = malloc(sizeof *block + bytes);
    if (!block) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    block->bytes = bytes;
    return block + 1;
}

void trf_wire_free(void *memory) {
    if (memory) {
        header *block = (header *)memory - 1;
        trf_free_secret(block, sizeof *block + block->bytes);
    }
}

typedef struct parser {
    const char *what;
    trf_error *error;
    size_t budget; /* never refunded, so that it bounds the time spent merging fields too */
    void *mapping;
    size_t mapped, since_forgetting;
} parser;

static void *parser_alloc(void *data, size_t bytes) {
    parser *p = data;
    if (bytes + BLOCK_OVERHEAD > p->budget) {
        trf_record(p->error, TRF_ERROR_INPUT, "%s has too many fields for an ONNX model", p->what);
        return NULL;
    }
    p->budget -= bytes + BLOCK_OVERHEAD;
    /* The file's pages are let go as they are copied, so that weights are resident only once. */
    p->since_forgetting += bytes;
    if (p->mapping && p->since_forgetting > FORGET_BYTES) {
        (void)madvise(p->mapping, p->mapped, MADV_DONTNEED);
        p->since_forgetting = 0;
    }
    return trf_wire_alloc(bytes, p->error);
}

static void parser_free(void *data, void *memory) {
    (void)data;
    trf_wire_free(memory);
}

static bool starts_with(const uint8_t *data, size_t bytes, const char *prefix) {
    return bytes >= strlen(prefix) && !memcmp(data, prefix, strlen(prefix));
}

static const char *what_is_wrong(const uint8_t *data, size_t bytes) {
    if (starts_with(data, bytes, "PK\3\4"))
        return "is a zip archive, as a PyTorch checkpoint is; export the model to ONNX";
    if (starts_with(data, bytes, "version https://git-lfs"))
        return "is a Git LFS pointer; fetch the model with `git lfs pull`";
    return "is damaged, cut short or not in ONNX's format";
}

/* Whether `holds` does for a message and for all within it. */
static bool for_all_messages(ProtobufCMessage *m, bool (*holds)(ProtobufCMessage *)) {
    bool all = holds(m);
    for (unsigned i = 0; i < m->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &m->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        void **children = (void **)((char *)m + field->offset);
        size_t count = *children != NULL;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(size_t *)((char *)m + field->quantifier_offset);
            children = *children;
        }
        for (size_t j = 0; children && j < count; j++)
            all &= for_all_messages(children[j], holds);
    }
    return all;
}

/* No field has the number 0, but protobuf-c lets it pass if it is spelled in several bytes. */
static bool has_numbered_fields(ProtobufCMessage *m) {
    for (unsigned i = 0; i < m->n_unknown_fields; i++)
        if (!m->unknown_fields[i].tag)
            return false;
    return true;
}

static void *parse(parser *p, const ProtobufCMessageDescriptor *type, const uint8_t *data,
                   size_t bytes) {
    p->budget = SPARE_BYTES + 2 * bytes;
    ProtobufCAllocator allocator = {parser_alloc, parser_free, p};
    void *message = protobuf_c_message_unpack(type, &allocator, bytes, data);
    if (message && !for_all_messages(message, has_numbered_fields)) {
        trf_wire_release(message);
        message = NULL;
    }
    if (!message)
        trf_record(p->error, TRF_ERROR_INPUT, "%s %s", p->what, what_is_wrong(data, bytes));
    return message;
}

void *trf_wire_parse(const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t bytes,
                     const char *what, trf_error *error) {
    return parse(&(parser){.what = what, .error = error}, type, data, bytes);
}

static trf_status map_file(parser *p, int fd, struct stat *info) {
    if (fstat(fd, info) || !S_ISREG(info->st_mode))
        return trf_fail(p->error, TRF_ERROR_INPUT, "cannot read %s: it is not a regular file",
                        p->what);
    p->mapped = (size_t)info->st_size;
    if (!p->mapped)
        return trf_fail(p->error, TRF_ERROR_INPUT, "%s is empty", p->what);
    if (p->mapped > TRF_ONNX_MAX_FILE_BYTES)
        return trf_fail(p->error, TRF_ERROR_INPUT,
                        "%s has %zu bytes; the limit is 2 GiB, with the rest as external data",
                        p->what, p->mapped);
    p->mapping = mmap(NULL, p->mapped, PROT_READ, MAP_PRIVATE, fd, 0);
    if (p->mapping == MAP_FAILED)
        return trf_fail(p->error, errno == ENOMEM ? TRF_ERROR_MEMORY : TRF_ERROR_SYSTEM,
                        "cannot read %s: %s", p->what, strerror(errno));
    return TRF_OK;
}

void *trf_wire_read(const ProtobufCMessageDescriptor *type, const char *path, trf_error *error) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        trf_record(error, TRF_ERROR_INPUT, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    parser p = {.what = path, .error = error};
    void *message = NULL;
    struct stat before;
    if (map_file(&p, fd, &before) == TRF_OK) {
        message = parse(&p, type, p.mapping, p.mapped);
        munmap(p.mapping, p.mapped);
    }
    if (message && trf_file_unchanged(fd, &before, path, error) != TRF_OK) {
        trf_wire_release(message);
        message = NULL;
    }
    close(fd);
    return message;
}

void *trf_wire_copy(const void *message, trf_error *error) {
    const ProtobufCMessage *original = message;
    uint8_t *packed = trf_wire_alloc(protobuf_c_message_get_packed_size(original), error);
    if (!packed)
        return NULL;
    size_t bytes = protobuf_c_message_pack(original, packed);
    void *copy = trf_wire_parse(original->descriptor, packed, bytes, "the model", error);
    trf_wire_free(packed);
    return copy;
}

void trf_wire_release(void *message) {
    protobuf_c_message_free_unpacked(message, &(ProtobufCAllocator){.free = parser_free});
}

static bool drop_unknown(ProtobufCMessage *m) {
    while (m->n_unknown_fields)
        trf_wire_free(m->unknown_fields[--m->n_unknown_fields].data);
    return true;
}

void trf_wire_drop_unknown(void *message) {
    for_all_messages(message, drop_unknown);
}

typedef struct file_buffer {
    ProtobufCBuffer base;
    FILE *stream;
} file_buffer;

/* A failed write shows when the draft is committed. */
static void append(ProtobufCBuffer *buffer, size_t bytes, const uint8_t *data) {
    if (bytes)
        (void)fwrite(data, 1, bytes, ((file_buffer *)buffer)->stream);
}

trf_status trf_wire_write(const void *message, const char *path, unsigned mode, trf_error *error) {
    if (protobuf_c_message_get_packed_size(message) > TRF_ONNX_MAX_FILE_BYTES)
        return trf_fail(error, TRF_ERROR_INPUT, "cannot write %s: it would be over 2 GiB", path);
    trf_draft draft;
    TRF_TRY(trf_draft_open(&draft, path, mode, error));
    file_buffer buffer = {{append}, draft.stream};
    protobuf_c_message_pack_to_buffer(message, &buffer.base);
    return trf_draft_commit(&draft, error);
}
