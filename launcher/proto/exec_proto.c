/* SPDX-License-Identifier: MIT */
#include "proto/exec_proto.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "proto/fdpass.h"

static void add_word(struct text *words, const char *word)
{
    text_add_bytes(words, word, strlen(word) + 1);
}

bool exec_send_request(int channel, const struct exec_command *command)
{
    struct exec_request request = {.has_terminal = command->has_terminal};
    autoclose int file = memfd_create("command", MFD_CLOEXEC);
    struct fdpass_fds fds = {{file}, 1};
    autotext struct text words = {0};

    add_word(&words, command->folder);
    for (; command->variables[request.variables]; request.variables++)
        add_word(&words, command->variables[request.variables]);
    for (char *const *word = command->argv; *word; word++)
        add_word(&words, *word);
    for (size_t fd = 0; fd < ARRAY_LEN(command->streams); fd++) {
        request.is_terminal[fd] = command->streams[fd] < 0;
        if (!request.is_terminal[fd])
            fds.fds[fds.count++] = command->streams[fd];
    }
    return file >= 0 && file_write_all(file, words.data, words.length) &&
           lseek(file, 0, SEEK_SET) == 0 && fdpass_send(channel, &request, sizeof(request), &fds);
}
