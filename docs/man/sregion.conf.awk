# Makes sregion.conf(5) from docs/admin/configuration.md, so that the keys are described once.

function replace(text, from, to,    done, at) {
    while ((at = index(text, from))) {
        done = done substr(text, 1, at - 1) to
        text = substr(text, at + length(from))
    }
    return done text
}

# Sets what stands between two marks in bold.
function embolden(text, mark,    done, at, is_bold) {
    while ((at = index(text, mark))) {
        is_bold = !is_bold
        done = done substr(text, 1, at - 1) (is_bold ? "\\fB" : "\\fR")
        text = substr(text, at + length(mark))
    }
    return done text
}

function without_links(text,    label) {
    while (match(text, /\[[^][]*\]\([^)]*\)/)) {
        label = substr(text, RSTART + 1, RLENGTH)
        label = substr(label, 1, index(label, "](") - 1)
        text = substr(text, 1, RSTART - 1) label substr(text, RSTART + RLENGTH)
    }
    return text
}

function print_line(line) {
    if (line != "")
        print (line ~ /^[.']/ ? "\\&" : "") line
}

function print_text(text,    words, count, i, line) {
    text = replace(replace(without_links(text), "\\", "\\e"), "-", "\\-")
    count = split(replace(embolden(embolden(text, "`"), "**"), BAR, "|"), words, " ")
    for (i = 1; i <= count; i++) {
        if (length(line words[i]) > 76) {
            print_line(line)
            line = ""
        }
        line = line (line == "" ? "" : " ") words[i]
    }
    print_line(line)
}

function start_paragraph(macro) {
    if (macro != ".PP" || !after_heading)
        print macro
    after_heading = after_blank = 0
}

BEGIN {
    BAR = "\001"
    print ".TH SREGION.CONF 5 2026-12-26 sregion"
    print ".SH NAME\nsregion.conf \\- the regions, pools and mounts of a sregion cluster"
    print ".SH DESCRIPTION\n.nh\n.ad l"
    after_heading = 1
}

/^# / || /^\|---/ || /^\| Key / { next }
/^$/ { after_blank = 1; next }

/^## / {
    print ".SS " substr($0, 4)
    after_heading = 1
    next
}

/^\|/ {
    split(replace($0, "\\|", BAR), cells, / *\| */)
    start_paragraph(".TP")
    print_text(cells[2])
    if (cells[4] != "")
        print_text(cells[4] (cells[4] ~ /\.$/ ? "" : "."))
    if (cells[3] != "")
        print_text(cells[3] ~ /required$/ ? "(" cells[3] ")" : "Default: " cells[3] ".")
    next
}

/^- / {
    start_paragraph(".IP \\(bu 2")
    print_text(substr($0, 3))
    next
}

{
    if (after_blank)
        start_paragraph(".PP")
    print_text($0)
}

END { print ".SH SEE ALSO\n.BR sregion (1),\n.BR slurm.conf (5)" }
