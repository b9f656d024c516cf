/* Protocol buffers from outside, in memory that is bounded and is wiped when freed. */
#ifndef TRF_ONNX_WIRE_H
#define TRF_ONNX_WIRE_H

#include <onnx.pb-c.h>
#include <string.h>

#include "trefoil/types.h"

/* A protocol buffer has at most this many bytes. Larger models keep weights as external data. */
#define TRF_ONNX_MAX_FILE_BYTES ((size_t)INT32_MAX)

/* The memory that messages are made of, so that a field can be taken from one or given to it. */
void *trf_wire_alloc(size_t bytes, trf_error *error);
void trf_wire_free(void *memory);

/* Each returns a message of `type`, or NULL with the reason. `what` names the bytes in errors. */
void *trf_wire_parse(const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t bytes,
                     const char *what, trf_error *error);
void *trf_wire_read(const ProtobufCMessageDescriptor *type, const char *path, trf_error *error);
void *trf_wire_copy(const void *message, trf_error *error);

/* `message` may be NULL. */
void trf_wire_release(void *message);

/* Removes the fields that onnx.proto does not declare, at every depth. */
void trf_wire_drop_unknown(void *message);

trf_status trf_wire_write(const void *message, const char *path, unsigned mode, trf_error *error);

/* The text of an optional string field. */
static inline const char *trf_wire_text(const char *field) {
    return field ? field : "";
}

/* A text as a field of bytes. It is not copied. */
static inline ProtobufCBinaryData trf_wire_bytes(const char *text) {
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

#endif
