/* Turning a layout's steps into a device's kernels, once its memory has addresses. */
#ifndef TRF_PLAN_BIND_H
#define TRF_PLAN_BIND_H

#include "plan/layout.h"

typedef struct trf_binding {
    const trf_layout *layout;
    uint64_t *kept, *scratch;
    uint64_t *const *states; /* by slot */
} trf_binding;

/* Where a stored value or a parameter's slot lies. */
uint64_t *trf_bind_address(const trf_binding *binding, trf_vec v);

/* The kernel of an ELEMENT or KERNEL step. It points into `arena` and into the circuit. */
trf_status trf_bind_kernel(const trf_binding *binding, const trf_step *step, trf_arena *arena,
                           trf_kernel *kernel);

/* Where part of a message lies. */
typedef struct trf_span {
    void *data;
    size_t bytes;
} trf_span;

/* Elements [first, end) of the message v, at either of its ends. `first` starts a strip, and `end`
 * starts one or is the last. If the message is sliced, they lie within one slice. */
trf_span trf_bind_message(const trf_binding *binding, trf_vec v, int64_t first, int64_t end);

#endif
