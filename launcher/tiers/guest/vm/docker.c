/* SPDX-License-Identifier: MIT */
#include "tiers/guest/vm/docker.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/report.h"
#include "tiers/guest/vm/system.h"

#define OWN SYSTEM_PRIVATE "/docker"

/*
 * What the engine writes is in the guest's own file systems, where files can have any owner.
 * dockerd gives up on a containerd that it starts itself if that is slow.
 */
static const char script[] =
    "set -e; PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin; mkdir -p " OWN "/data; cd " OWN "\n"
    "for program in docker dockerd containerd mkfs.ext4; do command -v $program >/dev/null ||\n"
    "  { echo \"$program is not installed\"; exit 1; }; done\n"
    "mkfs.ext4 -qF -O ^has_journal,sparse_super2 -E nodiscard,num_backup_sb=0 /dev/vda\n"
    "mount -t ext4 -o discard,noinit_itable /dev/vda data; mkdir data/tmp\n"
    "export TMPDIR=$PWD/data/tmp HOME=$PWD; unset DOCKER_HOST\n"
    "await() { n=0; until [ -S $2 ]; do kill -0 $1 2>/dev/null || exit 1\n"
    "  n=$((n + 1)); sleep $((n / 10)).$((n % 10)); done; }\n"
    "for folder in /run/containerd /run/docker; do\n"
    "  mkdir -p $folder; mount -t tmpfs -o mode=711 run $folder; done\n"
    "[ ! -d /etc/docker ] || mount -t tmpfs etc /etc/docker\n"
    "echo {} >daemon.json\n"
    "echo 'version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]' >containerd.toml\n"
    "containerd -l warn -c containerd.toml --root $PWD/data/containerd &\n"
    "await $! /run/containerd/containerd.sock\n"
    "dockerd -l warn --containerd /run/containerd/containerd.sock --config-file daemon.json \\\n"
    "  --data-root $PWD/data/docker -p $PWD/pid -H unix://$PWD/socket &\n"
    "await $! socket\n"
    "docker -H unix://$PWD/socket version >/dev/null\n"
    "chgrp $1 socket; ln -s $PWD/socket " VM_DOCKER_SOCKET "\n";

enum {
    MAX_LOG = 1 << 20,
    SHOWN_BYTES = 600,
};

void docker_start(char **variables, gid_t group)
{
    autoclose int log = open(SYSTEM_PRIVATE "/docker.log", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    autofree char *number = xasprintf("%u", group);
    autotext struct text said = {0};

    system_mount("cgroup2", "/sys/fs/cgroup", 0, NULL);
    pid_t child = fork();
    if (child == 0) {
        setsid();
        umask(022);
        file_write_string(AT_FDCWD, "/proc/self/oom_score_adj", "0");
        process_reset_signals();
        if (freopen("/dev/null", "r", stdin) && dup2(log, STDOUT_FILENO) >= 0 &&
            dup2(log, STDERR_FILENO) >= 0)
            execle("/bin/sh", "sh", "-c", script, "sh", number, (char *)NULL, variables);
        die_errno("cannot run /bin/sh");
    }
    if (child > 0 && process_wait(child) == 0)
        return;
    file_read(AT_FDCWD, SYSTEM_PRIVATE "/docker.log", MAX_LOG, &said);
    text_add(&said, " ");
    die_with_fix(error_of("--docker: the engine did not start: %s",
                          string_trim(said.data +
                                      (said.length > SHOWN_BYTES ? said.length - SHOWN_BYTES : 0))),
                 "sudo apt install docker.io e2fsprogs");
}
