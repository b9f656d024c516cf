/* Trefoil: machine learning on data that nobody may see. docs/api.md is the guide. */
#ifndef TREFOIL_TREFOIL_H
#define TREFOIL_TREFOIL_H

#include "trefoil/align.h"
#include "trefoil/arrays.h"
#include "trefoil/batch.h"
#include "trefoil/check.h"
#include "trefoil/client.h"
#include "trefoil/cluster.h"
#include "trefoil/estimate.h"
#include "trefoil/files.h"
#include "trefoil/formats.h"
#include "trefoil/graph.h"
#include "trefoil/job.h"
#include "trefoil/measure.h"
#include "trefoil/nn.h"
#include "trefoil/onnx.h"
#include "trefoil/ops.h"
#include "trefoil/party.h"
#include "trefoil/plan.h"
#include "trefoil/serve.h"
#include "trefoil/shares.h"
#include "trefoil/tables.h"
#include "trefoil/train.h"
#include "trefoil/types.h"
#include "trefoil/workers.h"

#endif
