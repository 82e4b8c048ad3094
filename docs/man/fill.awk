# Makes a man page from its source, with what the program says of itself. These lines are replaced:
#
#     @command NAME    a heading, with that command's usage and summary
#     @options         the options and the example of the last @command
#     @presets         the presets
#
# Usage: awk -v program=PATH -v version=VERSION -v docdir=FOLDER -f fill.awk SOURCE

function fail(message) {
    print FILENAME ":" FNR ": " message >"/dev/stderr"
    exit 1
}

function escape(text,    plain, i, c) {
    for (i = 1; (c = substr(text, i, 1)) != ""; i++)
        plain = plain (c == "\\" ? "\\e" : c == "-" ? "\\-" : c == "'" ? "\\(aq" : \
                       c == "~" ? "\\(ti" : c)
    return (plain ~ /^\./ ? "\\&" : "") plain
}

function sentence(text) {
    return escape(toupper(substr(text, 1, 1)) substr(text, 2)) "."
}

# Fills said[1..count] with the program's output, and returns the count.
function ask(arguments,    call, count, line) {
    call = program " " arguments
    while ((call | getline line) > 0)
        said[++count] = line
    if (close(call) != 0 || !count)
        fail("this failed: " call)
    return count
}

# From a line such as "  -p, --policy FILE|PRESET   load a policy".
function print_option(line,    letter, name, value) {
    letter = substr(line, 3, 2)
    line = substr(line, 7)
    name = substr(line, 1, index(line, " ") - 1)
    line = substr(line, length(name) + 2)
    value = substr(line, 1, index(line, " ") - 1)
    line = substr(line, length(value) + 1)
    sub(/^ +/, "", line)

    print ".TP"
    print (letter ~ /^-/ ? "\\fB" escape(letter) "\\fR, " : "") "\\fB" escape(name) "\\fR" \
        (value == "" ? "" : " \\fI" escape(value) "\\fR")
    print sentence(line)
}

$1 == "@command" {
    command = substr($0, length($1) + 2)
    lines = ask("help " command)
    print ".SS keymoat " command
    usage = substr(said[1], length("Usage: ") + 1)
    end_of_name = index(usage, " " command) + length(command)
    print ".B " escape(substr(usage, 1, end_of_name))
    print escape(substr(usage, end_of_name + 2))
    print ".PP"
    print escape(said[3])
    next
}

$1 == "@options" {
    for (i = 1; i < lines; i++)
        if (said[i] ~ /^  (-.,|   ) --/)
            print_option(said[i])
    print ".PP\nExample:\n.RS\n" escape(substr(said[lines], 3)) "\n.RE"
    next
}

$1 == "@presets" {
    lines = ask("presets")
    for (i = 1; i <= lines; i++) {
        $0 = said[i]
        print ".TP\n.B " escape($1)
        sub(/^[^ ]+ +/, "")
        print escape($0)
    }
    next
}

{
    gsub(/@version@/, version)
    gsub(/@docdir@/, docdir)
    print
}
