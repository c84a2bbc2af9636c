# SPDX-License-Identifier: MIT
# The candidates come from `agentjail --complete`, which reads the program's own option table.

function __agentjail_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l lines (command agentjail --complete $words[2..] "$current" 2>/dev/null)
    set -l head (string split ' ' -- "$lines[1]")
    set -l option (string match -r -- '^--[^=]*=' "$current")
    set -l value (string replace -r -- '^--[^=]*=' '' "$current")
    set -l found $lines[2..]

    switch "$head[1]"
        case files
            set found (__fish_complete_path "$value")
        case folders
            set found (__fish_complete_directories "$value")
        case command
            set option
            set -e words[1..$head[2]]
            set -a found (complete -C (string join ' ' -- (string escape -- $words) "$current"))
    end
    printf '%s\n' "$option"$found
end

complete -c agentjail -f -a '(__agentjail_complete)'
