# What bash, zsh, dash and ash all do around a script. The file for that shell follows this one.

# The last run's end never came, if its script removed what was to bring that about.
command -v __bt_end >/dev/null && __bt_end 0 2>/dev/null
{ __bt_flags=$-; set +aevx; } 2>/dev/null
# The last three are the script's traps. `__bt_int` says only whose that one is.
__bt_script=@SCRIPT@ __bt_caption=@CAPTION@ __bt_in='@FILE@' __bt_code= __bt_undo= __bt_err= __bt_exit= __bt_int=
# Each marker is one write, so that no job can print into it, unless it has a line feed inside.
__bt_say() { printf "\033]7771;$1" >/dev/tty; }

# The script's first line. It turns the user's options on again only once we are done.
__bt_first=__bt_begin
for __bt_v in a e v x; do
    case $__bt_flags in *$__bt_v*) __bt_first="$__bt_first;set -$__bt_v" ;; esac
done
__bt_begin() {
    unset __bt_script
    [ -z "$__bt_in" ] || command rm -f "$__bt_in"
    for __bt_v in @PAGERS@; do
        __bt_try "__bt_$__bt_v=\${$__bt_v+:\$$__bt_v}; export $__bt_v=cat"
    done 2>/dev/null
    # A job may have printed among the rows that were typed.
    { \kill -0 %% 2>/dev/null || printf '@ERASE@'; printf %s "$__bt_caption"; } >/dev/tty
    __bt_say "@BEGIN@;$__bt_shell,$__bt_flags,@HOST@+\007\n"
}

# Called with the status, which one from `__bt_stop` overrides.
__bt_end() {
    set -- "${__bt_code:-$1}" "$__bt_flags"
    set +e
    for __bt_v in @PAGERS@; do
        __bt_try "case \${$__bt_v-},\${__bt_$__bt_v-} in cat,:*) $__bt_v=\${__bt_$__bt_v#:};; cat,) unset $__bt_v; esac; unset __bt_$__bt_v"
    done 2>/dev/null
    eval "$__bt_undo"
    __bt_restore
    unset @VARIABLES@
    unset -f @FUNCTIONS@
    \kill -0 %% || set -- "$1\n" "$2"
    printf "\033]7771;@END@;$1\007" >/dev/tty
    case $2 in *e*) set -e ;; esac
}

# What `exit` would do, but for ending the shell. Errors go to descriptor 7, so that only the script is traced.
__bt_stop() {
    __bt_code=$(($1 & 255))
    set +e
    if [ "$__bt_exit" ]; then
        set -- "$__bt_exit"
        __bt_exit=
        trap - EXIT
        (exit $__bt_code) && :
        eval "$1" 2>&7
    fi
    __bt_abort
}
