/* What a party does in a run, as the work, sends and receives that can be played. */
#ifndef TRF_PLAN_SCRIPT_H
#define TRF_PLAN_SCRIPT_H

#include "plan/playback.h"
#include "plan/work.h"

trf_status trf_script_write(const trf_layout *layout, const trf_processor *processor,
                            trf_script *script, trf_error *error);

#endif
