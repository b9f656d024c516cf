/* Tensors that a model stores. Their values are moved out of the parsed file, never copied. */
#ifndef TRF_ONNX_STORED_H
#define TRF_ONNX_STORED_H

#include "onnx/element.h"
#include "onnx/wire.h"
#include "trefoil/onnx.h"

/* The attributes whose integers may be weights. */
#define TRF_ONNX_SECRET_INTS "value_ints imputed_value_int64s"

/* Where a tensor lies: an initializer, or an attribute of a node. */
typedef struct trf_onnx_location {
    enum { TRF_IN_INITIALIZER, TRF_IN_ATTRIBUTE, TRF_IN_PLACE } kind;
    size_t index, attribute;
    size_t branch; /* 0 for the main graph, and otherwise the branch's number, from 1 */
} trf_onnx_location;

typedef struct trf_onnx_stored {
    trf_model_value value;
    const trf_element *type;
    size_t count;                    /* may be 0 */
    void *data;                      /* of value.dtype; NULL if it is stripped, unread or dropped */
    uint64_t changes;                /* by trf_model_set */
    const Trf__Pb__Tensor *external; /* says where to read it, if it is in another file */
    int stripped;                    /* the format of its mark, or 0 if it has none */
    bool left_in_format_1;           /* secret by rules that such a stripped copy did not follow */
    bool text;                       /* class names, held as their positions */
    bool statistic;                  /* a batch norm's running mean or variance */
    bool of_trees;                   /* an ensemble's, and so secret whatever its values */
    trf_onnx_location
        place; /* TRF_IN_PLACE: it stays in the parsed file, is public and is not listed */
} trf_onnx_stored;

/* Each fills in a tensor whose name and place are set. A failure may leave `data` to be freed. */
trf_status trf_stored_from_tensor(trf_onnx_stored *stored, Trf__Pb__Tensor *tensor,
                                  trf_error *error);
trf_status trf_stored_from_attribute(trf_onnx_stored *stored, Trf__Pb__Attribute *attribute,
                                     trf_error *error);

/* Reads the values of an external tensor, which must lie in or below the open `folder`. */
trf_status trf_stored_fetch(trf_onnx_stored *stored, int folder, trf_error *error);

void trf_stored_drop(trf_onnx_stored *stored);

#endif
