/* What a user can do about a model that is refused. */
#ifndef TRF_ONNX_REMEDY_H
#define TRF_ONNX_REMEDY_H

#include "onnx/model.h"

/* For the words of a refusal. NULL if there is none for that cause in particular. */
const char *trf_remedy_for(const char *refusal);

/* For a node whose operator is not in the table. */
const char *trf_remedy_for_operator(const trf_onnx_node *node);

/* Each ends the message of a refusal with its remedy, and returns its status. The first is for a
 * file that cannot be read as a model or shared, and the second for a node that cannot be built. */
trf_status trf_remedy_add_to_file(trf_error *error);
trf_status trf_remedy_add_to_node(trf_error *error);

#endif
