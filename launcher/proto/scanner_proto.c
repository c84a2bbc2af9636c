#include "proto/scanner_proto.h"

#include "base/report.h"

const struct record_type scanner_end_record = {
    0,
    {FIELD_TEXT_OR_NULL(struct scanner_end, what, ERROR_TEXT_SIZE),
     FIELD_TEXT_OR_NULL(struct scanner_end, fix, ERROR_TEXT_SIZE)},
};
