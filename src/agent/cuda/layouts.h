/* The structs through which activity records are read.
 *
 * CUPTI always writes its own newest version of a record, whatever the client was built with. These
 * are the versions of CUDA 12.0, and later ones keep the fields that are read here in place. So a
 * record's fields are read singly, and its size is left to cuptiActivityGetNextRecord(). */
#pragma once

#include <cupti_activity.h>

typedef CUpti_ActivityKernel9 bb_cupti_kernel;
typedef CUpti_ActivityMemcpy5 bb_cupti_copy;
typedef CUpti_ActivityMemcpyPtoP4 bb_cupti_peer_copy;
typedef CUpti_ActivityMemset4 bb_cupti_fill;
typedef CUpti_ActivityDevice4 bb_cupti_device;
typedef CUpti_ActivityContext bb_cupti_context;
typedef CUpti_ActivityStream bb_cupti_stream;
