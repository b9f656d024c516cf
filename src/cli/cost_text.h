/* The report of `trefoil cost`, as text. */
#ifndef TRF_CLI_COST_TEXT_H
#define TRF_CLI_COST_TEXT_H

#include "cli/report.h"

void cli_print_cost(const json_t *report, const trf_estimate_options *setting);

#endif
