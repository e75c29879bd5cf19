# `__bt_own` is what puts back the user's own settings. A job that ends is announced only at the next prompt.
__bt_shell=zsh
() {
    emulate -L zsh
    typeset -g __bt_own="options[notify]=$1" __bt_old_int
    local traps name
    trap | read -rd '' traps
    __bt_err=${(Q)${${${(M)${(f)traps}:#trap -- *ERR}#trap -- }% *}}
    __bt_old_int=${${(Q)${${${(M)${(f)traps}:#trap -- * INT}#trap -- }% *}}:--}
    for name in exit TRAPINT TRAPZERR; do
        (($+functions[$name])) && __bt_own+=";functions[$name]=${(q)functions[$name]}"
    done
} ${options[notify]}
__bt_int=ours
trap "${__bt_old_int#-}"$'\n{ __bt_stop 130 } 7>&2 2>/dev/null' INT
unsetopt notify
function exit {
    {
        set -- "${1-$?}"
        ((ZSH_SUBSHELL)) || __bt_stop "$1"
        set +x
    } 7>&2 2>/dev/null
    builtin exit "$1"
}
__bt_try() { eval "$1"; }
# Unlike an error, an interrupt is not caught by `eval` or `source`.
__bt_abort() { { : } always { TRY_BLOCK_INTERRUPT=1 } }

# zsh acts on `set -e` only after this trap.
__bt_check() { ((ZSH_SUBSHELL)) || [[ $1 != *e* ]] || __bt_stop $__bt_status; }
__bt_watch() {
    setopt localoptions nolocaltraps
    builtin trap '{ __bt_status=$?; (exit $__bt_status) && : } 2>/dev/null
'"$__bt_err"'
{ __bt_check $- } 7>&2 2>/dev/null' ZERR
}
__bt_watch

__bt_restore() {
    builtin trap -- "${__bt_err:--}" ERR
    [[ $__bt_int != ours ]] || builtin trap -- "$__bt_old_int" INT
    unset -f exit
    eval "$__bt_own"
}

@EXTRAS@
{
    # zsh runs none of a text that has a syntax error, so the first line is kept apart.
    __bt_text=$__bt_script
    { eval "$__bt_first"
    { eval "$__bt_text" 2>&7 7>&- } 7>&2 2>/dev/null } @STDIN@"$__bt_in"
} always {
    { __bt_end $?; TRY_BLOCK_INTERRUPT=0 } &>/dev/null
}
