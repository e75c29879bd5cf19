# For dash and ash. `__bt_own` is the user's own alias for `exit`.
__bt_shell=sh __bt_own=
! alias exit >/dev/null 2>&1 || __bt_own=$(alias exit)
# A function that is defined during the run keeps this text, and must work after it.
alias exit='${__bt_quit-} exit'
__bt_quit=__bt_quit
__bt_quit() {
    {
        set -- "${2-$?}"
        [ "$(exec /bin/sh -c 'echo $PPID')" != $$ ] || __bt_stop "$1"
        set +x
    } 7>&2 2>/dev/null
    \exit "$1"
}
__bt_try() { command eval "$1"; }
# `command eval` catches this error.
__bt_abort() { : "${__bt_none?}"; }
__bt_watch() { :; }

# dash lists no traps in a subshell, so they go through the pipe of a here-document.
__bt_old_int=-
__bt_note() { [ "$3" != INT ] || __bt_old_int=$2; }
{ { trap; echo; echo .; } >/dev/fd/8 && __bt_v= &&
    while IFS= read -r __bt_line && [ "$__bt_line" != . ]; do __bt_v="$__bt_v$__bt_line
"; done <&8 && alias trap=__bt_note && eval "$__bt_v" && unalias trap
} 2>/dev/null 8<<E
E
__bt_int=ours
trap "${__bt_old_int#-}
{ __bt_stop 130; } 7>&2 2>/dev/null" INT

__bt_restore() {
    [ "$__bt_int" != ours ] || trap -- "$__bt_old_int" INT
    unalias exit
    [ -z "$__bt_own" ] || eval "alias $__bt_own"
}

@EXTRAS@
command eval "$__bt_first
$__bt_script" @STDIN@"$__bt_in"
{ __bt_end $?; } >/dev/null 2>&1
