# What every pipe's script begins with. It has $boxterm_mark, and the function `started`.

# boxterm_refuse WHY [exists]: gives up, in place of the header.
boxterm_refuse() {
    printf %s "$boxterm_mark${2:-refused} $1$boxterm_mark"
    # With input unread, Podman can drop our output. The server ends the input when it has that.
    [ -t 0 ] || cat >/dev/null 2>&1
    exit 1
}

# boxterm_begin MODE SIZE MTIME PATH: sends the header. It is a subshell, so as to change no variable.
boxterm_begin() (
    unset IFS
    started $$
    printf %s "$boxterm_mark$boxterm_mark" >&2
    printf %s "$boxterm_mark$$ $started $*$boxterm_mark"
)

# boxterm_end STATUS: sends the trailer. Our own status is 0, or kubectl would remark on it.
boxterm_end() {
    printf %s "$boxterm_mark$1$boxterm_mark" >&2
    printf %s "$boxterm_mark$1$boxterm_mark"
    exec >/dev/null 2>&1 9>&-
    # The server ends this when it has read all the output.
    [ -z "$boxterm_lingers" ] || exec sleep 3600
    # With input unread, kubectl takes 40 s to end. The server ends the input when it has the trailer.
    cat
    exit 0
}

# boxterm_expand PATH: sets $boxterm_path to a path that cannot be taken for an option.
boxterm_expand() {
    case $1 in
        /*) boxterm_path=$1 ;;
        '~' | '~/'*) boxterm_path=$HOME/${1#?} ;;
        *) boxterm_path=./$1 ;;
    esac
}

# boxterm_try_cd DIR
boxterm_try_cd() {
    boxterm_expand "$1"
    cd "$boxterm_path" 2>/dev/null
}

# boxterm_cd DIR
boxterm_cd() {
    boxterm_try_cd "$1" || boxterm_refuse "cannot enter the directory $1 in the box"
}

if [ -t 0 ] || [ -t 1 ]; then
    boxterm_refuse "the box's command makes a terminal, which would change the bytes"
fi
