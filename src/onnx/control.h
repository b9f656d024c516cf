/* How values pass into and out of the bodies of If, Loop and Scan. */
#ifndef TRF_ONNX_CONTROL_H
#define TRF_ONNX_CONTROL_H

#include "onnx/model.h"

/* A Loop's first inputs. Its body's first parameters are the iteration's number and the condition,
 * and its first result is the next condition. The carried values follow in all three. */
enum { TRF_LOOP_TRIPS, TRF_LOOP_CONDITION, TRF_LOOP_CARRIED };

/* The values that a Loop or a Scan carries from one iteration to the next. */
typedef struct trf_carried {
    size_t count;
    trf_onnx_value *const *initial, *const *parameters, *const *results;
} trf_carried;

/* Whether the numbers of a Loop's or a Scan's inputs, outputs and parameters fit each other. The
 * functions below need that. */
bool trf_control_fits(const trf_onnx_node *node);

/* The results that are stacked, and a Scan's inputs that are cut, come after these. */
trf_carried trf_control_carried(const trf_onnx_node *node);

/* Calls `visit` for each pair of values in which `to` may get the elements of `from`, unchanged.
 * True if any call is. */
typedef bool trf_control_visitor(trf_onnx_value *from, trf_onnx_value *to);
bool trf_control_each_move(const trf_onnx_node *node, trf_control_visitor *visit);

#endif
