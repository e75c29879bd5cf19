# `__bt_own` is what puts back the user's own settings.
__bt_shell=bash
# This takes the line that was typed out of the history.
builtin history -p '' >/dev/null
set -E
# A subshell takes a millisecond, so where the system allows it, the traps are read through a here-string.
__bt_traps() { echo '__bt_old_err=('; trap -p ERR; echo ') __bt_old_int=('; trap -p INT; echo ')'; }
{ { __bt_traps; printf '\0'; } >/dev/fd/8 && read -rd '' __bt_v <&8 || __bt_v=$(__bt_traps); } 2>/dev/null 8<<<''
eval "$__bt_v"
__bt_err=${__bt_old_err[2]-} __bt_old_int=${__bt_old_int[2]--} __bt_own=
__bt_err=${__bt_err#-}
declare -F exit >/dev/null && __bt_own=$(declare -f exit)
[[ -o posix ]] && enable -n exit
function exit {
    {
        set -- "${1-$?}"
        ((BASH_SUBSHELL)) || __bt_stop "$1"
        set +x
        enable exit
    } 7>&2 2>/dev/null
    builtin exit "$1"
}
__bt_try() { eval "$1"; }

# After Ctrl-C, bash drops all that it was doing, and only the prompt's hook is left to end the run.
__bt_call='{ __bt_end $?; } &>/dev/null;'
__bt_hooked() { [[ ${PROMPT_COMMAND-} = *__bt_end* ]]; }
__bt_hook() { __bt_hooked || printf -v PROMPT_COMMAND %s "$__bt_call${PROMPT_COMMAND-}"; __bt_hooked; }
[[ ${PROMPT_COMMAND+set} ]] || __bt_own+=$'\n[[ $PROMPT_COMMAND ]] || unset PROMPT_COMMAND'
if ! __bt_hook 2>/dev/null || [[ $__bt_old_int != - ]]; then
    __bt_int=ours
    trap "${__bt_old_int#-}"$'\n{ __bt_stop 130; } 7>&2 2>/dev/null' INT
fi
__bt_abort() {
    __bt_say '@END@;\007'
    __bt_hook || __bt_end
    # Too many arguments are an error that nothing catches.
    shift 1 2
    \kill -INT $$
}

# bash acts on `set -e` only after this trap. And with a trap on INT, it goes on after a job that Ctrl-C ended.
__bt_failed() { __bt_status=$1; ((${#BASH_SOURCE[@]} == 1)) || return "$1"; }
__bt_check() {
    ((BASH_SUBSHELL)) || [[ $- != *e* && $__bt_int$__bt_status != ours130 ]] || __bt_stop "$__bt_status"
}
__bt_watch() {
    builtin trap '{ __bt_failed $?; } 2>/dev/null ||'" ${__bt_err:+eval \"\$__bt_err\" ||}"' { :; } 2>/dev/null; { __bt_check; } 7>&2 2>/dev/null' ERR
}
__bt_watch

__bt_restore() {
    builtin trap -- "${__bt_err:--}" ERR
    [[ $__bt_int = ours ]] && builtin trap -- "$__bt_old_int" INT
    [[ $__bt_flags = *E* ]] || set +E
    # A script may have moved the hook to a variable of its own, as starship's does.
    __bt_v=PROMPT_COMMAND
    __bt_hooked || __bt_v=$(IFS=$'\n'; echo $(compgen -v))
    local IFS=' ' name
    for name in $__bt_v; do
        [[ $name != __b? && ${!name-} = *"$__bt_call"* ]] && printf -v "$name" %s "${!name/"$__bt_call"}"
    done
    enable exit
    unset -f exit
    eval "$__bt_own"
}

@EXTRAS@
# It announces no job from a file that is sourced. That takes a temporary file if the script is long.
jobs -n
{ . /dev/fd/57 57<<<"exec 57<&-;$__bt_first
$__bt_script"
{ __bt_status=$?; } &>/dev/null
if { [[ ${__bt_script+set} ]]; } &>/dev/null; then
    eval "$__bt_first
$__bt_script"
    { __bt_status=$?; } &>/dev/null
fi; } @STDIN@"$__bt_in"
{ __bt_end $__bt_status; } &>/dev/null
