#include "scanner/audit_note.h"

#include <string.h>

#include "base/file.h"
#include "base/report.h"

static int records = -1;

void audit_note_to(int out)
{
    records = out;
}

void audit_note(const char *path, const char *format, ...)
{
    autotext struct text record = {0};
    va_list args;

    text_add_bytes(&record, path, strlen(path) + 1);
    va_start(args, format);
    text_vprintf(&record, format, args);
    va_end(args);
    if (!file_write_all(records, record.data, record.length + 1))
        die_quietly();
}
