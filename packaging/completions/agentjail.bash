# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The candidates come from `agentjail --complete`, which reads the program's own option table.

_agentjail()
{
    # Bash splits words at "=", ":" and "@"; bash-completion joins them again.
    local cur words cword kind index line
    _get_comp_words_by_ref -n =:@ cur words cword

    COMPREPLY=()
    {
        read -r kind index
        while IFS=$'\t' read -r line _; do COMPREPLY+=("$line"); done
    } < <(command agentjail --complete "${words[@]:1:cword}" 2>/dev/null)

    case $kind in
    files | folders)
        [[ $cur == --*=* ]] && cur=${cur#*=}
        if [[ $kind == files ]]; then _filedir; else _filedir -d; fi
        ;;
    command)
        local own=("${COMPREPLY[@]}") before=0 offset=0 joined
        # Finds the command's place among the words as bash split them.
        for (( ; before < index; before++)); do
            for ((joined = 0; joined < ${#words[before]}; offset++)); do
                ((joined += ${#COMP_WORDS[offset]}))
            done
        done
        _command_offset "$offset"
        COMPREPLY+=("${own[@]}")
        ;;
    esac
}

complete -F _agentjail agentjail
