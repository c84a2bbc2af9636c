# SPDX-License-Identifier: MIT
# Turns what a box wrote to its GITHUB_OUTPUT into one line of JSON, or fails.

function refuse(why) {
    printf "agentjail: line %d of GITHUB_OUTPUT %s\n", NR, why >"/dev/stderr"
    failed = 1
    exit 1
}

function escaped(text, code) {
    gsub(/\\/, "&&", text)
    gsub(/"/, "\\u0022", text)
    for (code = 1; code < 32 && text ~ /[\001-\037]/; code++)
        gsub(sprintf("%c", code), sprintf("\\u%04x", code), text)
    return text
}

{ sub(/\r$/, "") }
end != "" && $0 "" == end "" { end = ""; next }
end != "" { values[name] = values[name] (lines++ ? "\\n" : "") escaped($0); next }
$0 == "" { next }
!match($0, /^[A-Za-z_][A-Za-z0-9_-]*(=|<<.)/) { refuse("is not NAME=VALUE or NAME<<END") }
{
    match($0, /=|<</)
    name = substr($0, 1, RSTART - 1)
    rest = substr($0, RSTART + RLENGTH)
    values[name] = RLENGTH == 1 ? escaped(rest) : ""
    end = RLENGTH == 1 ? "" : rest
    lines = 0
}

END {
    if (failed)
        exit 1
    if (end != "")
        refuse("ends a value that was never closed")
    printf "{"
    for (name in values)
        printf "%s\"%s\":\"%s\"", count++ ? "," : "", name, values[name]
    print "}"
}
